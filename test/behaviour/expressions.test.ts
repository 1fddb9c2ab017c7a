import { describe, expect, test } from "vitest";
import { Model, ideal } from "../model/index.js";
import { Harness } from "../support/harness.js";
import { derivedEvent, event, feature, refusal, serve, table } from "./build.js";

const [INT_MAX, INT_MIN] = [2n ** 63n - 1n, -(2n ** 63n)];
const FIELDS = {
  fare: "f64",
  stops: "i64",
  city: "str",
  yes: "bool",
  no: "bool",
  tip: "f64?",
  maybe: "bool?",
  at: "datetime?",
};
const RIDE = { fare: 7, stops: 7, city: "Malmö", yes: true, no: false };
const ride = event("Ride", FIELDS);
const lastX = { x: feature("last", { field: "x" }) };
const define = (exprs) => ({ op: "with_columns", exprs });

describe.for([
  ["the engine", Harness],
  ["the model", Model],
])("in %s", ([, Server]) => {
  function rowAfter(nodes, key, fields) {
    const server = new Server();
    server.register({ nodes: [ride, ...nodes] });
    server.push("Ride", { ...RIDE, ...fields });
    return ideal(server.get("T", key));
  }

  const columnX = (chain, fields) => rowAfter([table("T", "Ride", [], lastX, chain)], "", fields).x;

  // prettier-ignore
  test.each([
    ["city == 'Malmö'", true], ["city == 'Malm\\xf6'", true], ["'\ufffd' < '😀'", true],
    [`"O'Hare"`, "O'Hare"], ["'a\\n\\t\\\\\\'\\u200b\\U0001f600'", "a\n\t\\'\u200b😀"], ["'\\d'", "\\d"],
    ["1e-05", 1e-5], ["1e+16", 1e16], ["007", 7], ["-9223372036854775808", INT_MIN],
    ["fare / 2", 3.5], ["stops / 2", 3], ["stops / -2", -3], ["fare -2", 5], ["fare - -2", 9],
    ["1 + 2 * 3 - 4 - 1", 2], ["stops / 0", null], ["isnull(fare / 0.0)", true], ["tip + 1", null],
    ["-9223372036854775808 / -1", INT_MAX], ["9223372036854775807 + stops", INT_MAX], ["-4611686018427387904 * 3", INT_MIN],
    ["9007199254740992 + 1", 2n ** 53n + 1n], ["9007199254740993 > 9007199254740992", true], ["stops == fare", true],
    ["yes or no and no", true], ["yes and not no", true], ["(not no and no)", false], ["not stops > 9", true],
    ["maybe and no", false], ["maybe and yes", null], ["maybe or yes", true], ["not maybe", null],
    ["tip == tip", null], ["tip != 1", null], ["tip == null", true], ["null != fare", true], ["no < yes", true],
    ["cast(fare, str)", "7"], ["cast(1e+21, str)", "1000000000000000000000"], ["cast(fare * 2, 'int')", 14],
    ["cast(-2.9, int)", -2], ["cast(1e+30, int)", INT_MAX], ["cast(cast('nan', float), int)", null],
    ["cast('2.5', int)", null], ["cast('+3', int)", 3], ["cast('.5', float)", 0.5], ["cast(' 1', float)", null],
    ["cast('', float)", null], ["cast('True', bool)", null], ["cast(stops, bool)", true], ["cast(yes, float)", 1],
    ["quadkey(30.5, 90, 2)", 15], ["quadkey(0, 0, 25)", null],
  ])("%s is %o", (expr, value) => {
    expect(columnX([define({ x: expr })])).toBe(value);
  });

  test("columns are defined in byte order of their names, or as written where that order fails", () => {
    expect(columnX([define({ x: "stops", stops: "stops + 1" })])).toBe(8);
    expect(columnX([define({ y: "stops + 1", x: "y * 2" })])).toBe(16);
  });

  test("renames happen at once, so columns can swap", () => {
    expect(columnX([define({ x: "1" }), { op: "rename", mapping: { x: "city", city: "x" } }])).toBe("Malmö");
  });

  test("fillna fills absent and null alike, in the column's own type", () => {
    const chain = [{ op: "fillna", defaults: { tip: 7 } }, define({ x: "tip / 2" })];
    expect([{}, { tip: null }, { tip: 0 }].map((fields) => columnX(chain, fields))).toEqual([3.5, 3.5, 0]);
  });

  test("keys, fields and conditions all see the chain's output, a derived event's ops included", () => {
    const derived = derivedEvent("Cast", "Ride", [{ op: "cast", type_map: { city: "int" } }]);
    const agg = { total: feature("sum", { field: "city", where: "stops == 70" }) };
    const nodes = [derived, table("T", "Cast", ["stops"], agg, [define({ stops: "stops * 10" })])];
    expect([70, 7].map((key) => rowAfter(nodes, key, { city: "12" }))).toEqual([{ total: 12 }, {}]);
  });
});

describe("an expression is refused", () => {
  const asFilter = (expr, source = ride) =>
    refusal(() => serve([source, table("T", "Ride", [], { n: feature("count") }, [{ op: "filter", expr }])]));

  // prettier-ignore
  test.for([
    "", "1 < stops < 4", "stops = 1", "yes && no", "stops % 2 == 0", "fare > 1.", "city == 'open", "True", "Ride.yes",
    "stops > 9223372036854775808", "fare", "city == 5", "city + 'x' == city", "yes + 1 > 0", "stops and yes", "not fare",
    "at > 5", "isnul(tip)", "isnull(tip, 1)", "cast(fare, boolean)",
  ])("as a filter and as a condition: %j", (expr) => {
    expect(asFilter(expr).code).toBe("invalid_expression");
    const conditional = table("T", "Ride", [], { n: feature("count", { where: expr }) });
    expect(refusal(() => serve([ride, conditional])).code).toBe("aggregation_invalid_where");
  });

  test("with the column of a syntax error", () => {
    expect(asFilter("(fare > > 1)").message).toMatch(/\b9\b/);
  });

  test.each([
    ["nested", `${"(".repeat(600)}yes${")".repeat(600)}`],
    ["flat", `yes${" or yes".repeat(600)}`],
  ])("for its depth when it has 600 %s levels", (_, expr) => {
    expect(asFilter(expr)).toMatchObject({
      code: "invalid_expression",
      message: expect.stringContaining("depth"),
    });
  });

  test("only beyond 511 levels", () => {
    const h = serve([
      ride,
      table("T", "Ride", [], { n: feature("count", { where: `${"(".repeat(511)}yes${")".repeat(511)}` }) }),
    ]);
    h.push("Ride", RIDE);
    expect(h.get("T", "")).toEqual({ n: 1 });
  });

  test.for(["true", "null"])("when it would silently read a column named %s as the literal", (name) => {
    expect(asFilter(`${name} == yes`, event("Ride", { yes: "bool", [name]: "bool" })).message).toContain(
      name,
    );
  });
});
