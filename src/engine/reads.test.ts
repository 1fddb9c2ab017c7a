import * as fc from "fast-check";
import { pack } from "msgpackr";
import { expect, test } from "vitest";
import { Harness } from "../../test/support/harness.js";
import { mutated } from "../../test/support/mutate.js";
import { Format, Opcode } from "../codec/frame.js";
import { Reads } from "./reads.js";

const event = { kind: "event", name: "E", schema: { fields: { id: "str", x: "f64" } } };
const table = (name, op) => ({
  kind: "derivation",
  name,
  output_kind: "table",
  upstreams: ["E"],
  key: ["id"],
  agg: { n: { op: "count" }, x: { op, params: { field: "x", window: "1h" } } },
});

function filled() {
  const harness = new Harness();
  harness.register({ nodes: [event, table("Ta", "sum"), table("Tb", "min")] });
  harness.pushBatch(
    "E",
    [1, 2, 4].map((x) => ({ id: x > 1 ? "a" : "7", x })),
  );
  return harness;
}

test("remembered openings and compiled selections never change a reply", async () => {
  const [trained, naive] = [filled(), filled()];
  const reads = fc.record(
    {
      table: fc.constantFrom("Ta", "Tb", "Tc"),
      key: fc.constantFrom("a", 7, "unseen", ["a"], ["a", "b"], null),
      features: fc.constantFrom(["n"], ["x", "n"], ["x", "n", "x"], ["y"], []),
      fill: fc.boolean(),
    },
    { requiredKeys: ["table", "key"], noNullPrototype: true },
  );
  let answered = 0;
  for (const format of [Format.Json, Format.Msgpack]) {
    const spelled = reads.map((read) =>
      Buffer.from(format === Format.Json ? JSON.stringify(read) : pack(read)),
    );
    const payloads = fc.oneof({ arbitrary: spelled, weight: 4 }, mutated(spelled, fc.nat(255)));
    for (const payload of await fc.sample(payloads, { seed: 1, numRuns: 1500 })) {
      naive.engine.reads = new Reads(naive.engine.registry, naive.engine.seed);
      const { bytes, error } = trained.run(Opcode.Get, Buffer.from(payload), format);
      expect(bytes.toString("latin1")).toBe(
        naive.run(Opcode.Get, Buffer.from(payload), format).bytes.toString("latin1"),
      );
      answered += Number(error === undefined);
    }
  }
  expect(answered).toBeGreaterThan(500);
});

test("a remembered list of features follows a change to them", () => {
  const harness = filled();
  const read = () => harness.get("Ta", "a", { features: ["x", "n"] });
  for (let count = 0; count < 100; count++) expect(read()).toEqual({ x: 6, n: 2 });
  harness.register({ nodes: [event, table("Ta", "max"), table("Tb", "min")], force: true });
  harness.push("E", { id: "a", x: 3 });
  expect(read()).toEqual({ x: 3, n: 3 });
});
