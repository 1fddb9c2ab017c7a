import { test } from "vitest";
import { checkScenario } from "./check.js";
import { eventSchema, FIELDS, scopeOf } from "./generate/events.js";
import { randomExpression, SCALAR_TYPES } from "./generate/expressions.js";
import { Random, randomFields, seeds, times } from "./index.js";

const event = { kind: "event", name: "Payment", schema: eventSchema(Object.keys(FIELDS)) };

/** Each event gets a row of its own, which shows the value of every expression and whether it is null. */
function expressionScenario(seed) {
  const random = new Random(seed);
  const format = random.pick(["json", "msgpack"]);
  const exprs = times(25, () =>
    randomExpression(random, scopeOf(event), random.pick(SCALAR_TYPES), random.int(1, 4)),
  );
  const agg = Object.fromEntries(
    exprs.flatMap((expr, i) => [
      [`value of ${expr}`, { op: "last", params: { field: `x${i}` } }],
      [`nullness of ${expr}`, { op: "has_seen", params: { where: `isnull(${expr})` } }],
    ]),
  );
  const ops = [
    { op: "with_columns", exprs: Object.fromEntries(exprs.map((expr, i) => [`x${i}`, expr])) },
    { op: "group_by", keys: ["id"], agg },
  ];
  const table = {
    kind: "derivation",
    name: "Values",
    output_kind: "table",
    upstreams: ["Payment"],
    ops,
    table_primary_key: ["id"],
  };
  const bodies = times(30, (i) => ({
    ...randomFields(random, event, { nonFinite: format === "msgpack" }),
    id: `e${i}`,
  }));
  return {
    format,
    steps: [
      { at: 0, kind: "register", nodes: [event, table] },
      { at: 0, kind: "batch", event: "Payment", bodies },
      { at: 0, kind: "read" },
    ],
  };
}

test("random expressions have the value that the model gives them", { timeout: 0 }, () => {
  for (const seed of seeds(40)) checkScenario(seed, expressionScenario(seed));
});
