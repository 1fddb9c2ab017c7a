import { describe } from "vitest";
import { answers, type Case, compareCases, type Difference, usePair } from "./pair.js";
import { float, get, register } from "./requests.js";
import { pushRide, Ride, rideTable } from "./rides.js";

const pair = usePair();
const lastOf = (field: string, chain: object[], changes = {}, key = "rider") => [
  register([Ride, rideTable({ v: ["last", { field }] }, { chain, keys: [key] })]),
  pushRide(changes),
  get("Riders", "r7"),
];

describe("expressions", () => {
  const computes = (text: string, difference?: Difference, changes = {}): Case => [
    text,
    lastOf("x", [{ op: "with_columns", exprs: { x: text } }], changes),
    difference,
  ];
  const same = [
    [
      "(stops + 2 * 3)",
      "(stops - -2)",
      "(stops -2)",
      "(7 / stops)",
      "(-7 / stops)",
      "(stops / 0)",
      "(fare * stops)",
    ],
    ["(fare / 2)", "(stops + 1.5e-07)", "(9223372036854775807 + stops)", "(9007199254740993 - stops)"],
    [
      "(fare > 5 and stops < 3 or pooled)",
      "(not pooled)",
      "(city < 'oslo')",
      "(stops == 3.0)",
      "(pooled > false)",
    ],
    [
      "(city == null)",
      "(city != null)",
      "isnull((stops / 0))",
      "((stops / 0) > 1 or pooled)",
      "((stops / 0) > 1 and pooled)",
    ],
    [
      "cast(fare, int)",
      "cast(stops, float)",
      "cast(stops, str)",
      "cast((fare * 2), str)",
      "cast(pooled, int)",
    ],
    ["cast(city, int)", "cast('12', int)", "cast('.5', float)", "cast('true', bool)", "cast(stops, 'bool')"],
    ["'it\\'s'", "'a\\\\b'"],
  ].flat();
  const pythonLiteral = "beava refuses or misreads a literal that its client writes";
  compareCases(pair, [
    ...same.map((text) => computes(text)),
    computes("(city == 'Malmö')", answers({ v: true }, "beava garbles text that is not ASCII"), {
      city: "Malmö",
    }),
    computes(`"O'Hare"`, answers({ v: "O'Hare" }, pythonLiteral)),
    computes("1e-05", answers({ v: float(1e-5) }, pythonLiteral)),
    computes("stops > 2", answers({ v: true }, "beava wants parentheses that its documentation leaves out")),
    computes(
      "(not pooled and false)",
      answers({ v: false }, "`not` binds tighter than `and`, as in Python and SQL"),
    ),
    computes("(fare / 4)", answers({ v: float(1.75) }, "beava truncates if the float was written as 7"), {
      fare: 7,
    }),
    computes("isnull((fare / 0))", answers({ v: true }, "beava lets an infinity through")),
    computes("(quadkey(59.9, 10.7, 7) > 0)", answers({ v: true }, "beava has quadkey in `where` alone")),
  ]);
});

describe("chain ops", () => {
  const beforeChain = "beava reads the event as it was before the chain";
  compareCases(pair, [
    ["a filter that passes", lastOf("fare", [{ op: "filter", expr: "(stops > 2)" }])],
    ["a filter that does not", lastOf("fare", [{ op: "filter", expr: "(stops > 3)" }])],
    ["select", lastOf("fare", [{ op: "select", fields: ["rider", "fare"] }])],
    ["drop", lastOf("fare", [{ op: "drop", fields: ["city"] }])],
    ["rename", lastOf("price", [{ op: "rename", mapping: { fare: "price" } }])],
    ["map", lastOf("x", [{ op: "map", exprs: { x: "(stops * 2)" } }])],
    [
      "columns in the order of their names",
      lastOf("b", [{ op: "with_columns", exprs: { b: "(a + 1)", a: "(stops * 2)" } }]),
    ],
    [
      "fillna",
      lastOf("x", [
        { op: "map", exprs: { x: "(stops / 0)" } },
        { op: "fillna", defaults: { x: 9 } },
      ]),
    ],
    [
      "cast of a new column",
      lastOf("x", [
        { op: "map", exprs: { x: "fare" } },
        { op: "cast", type_map: { x: "int" } },
      ]),
    ],
    [
      "cast of a field",
      lastOf("fare", [{ op: "cast", type_map: { fare: "int" } }]),
      answers({ v: 12 }, beforeChain),
    ],
    [
      "a renamed key",
      lastOf("stops", [{ op: "rename", mapping: { rider: "id" } }], {}, "id"),
      answers({ v: 3 }, beforeChain),
    ],
  ]);
});
