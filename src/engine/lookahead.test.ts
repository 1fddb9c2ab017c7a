import { expect, test, vi } from "vitest";
import { Harness } from "../../test/support/harness.js";
import { Opcode } from "../codec/frame.js";
import { encodeJson } from "../codec/tree.js";
import { Access } from "../server/access.js";
import { requestFrame } from "./command.js";
import { LARGE_ENTITIES } from "./lookahead.js";

const table = (name, key) => ({
  kind: "derivation",
  name,
  output_kind: "table",
  upstreams: ["E"],
  key,
  agg: { total: { op: "sum", params: { field: "x" } } },
});

test("looking ahead in a large table leaves each push, good or bad, to its own turn", () => {
  const harness = new Harness();
  const event = { kind: "event", name: "E", schema: { fields: { kind: "str", id: "i64", x: "f64" } } };
  harness.register({ nodes: [event, table("Large", ["kind", "id"]), table("Small", ["kind"])] });
  const bodyOf = (id, x) => ({ kind: "k", id, x });
  harness.pushBatch(
    "E",
    Array.from({ length: LARGE_ENTITIES }, (_, id) => bodyOf(id, 1)),
  );
  const warm = vi.spyOn(harness.engine.registry.tables.get("Large").entities, "warm");

  const ids = Array.from({ length: 600 }, (_, index) => index * 150);
  const isBad = (id) => id % 14_850 === 0;
  const frames = ids.map((id) =>
    requestFrame(Opcode.Push, encodeJson({ event: "E", body: bodyOf(isBad(id) ? "bad" : id, 2) })),
  );
  const { writeCount } = harness.commands.run({ access: Access.All, isRoute: false }, Buffer.concat(frames));
  harness.pushBatch(
    "E",
    ids.slice(0, 500).map((id) => bodyOf(id, 4)),
  );

  expect(writeCount).toBe(593);
  expect(warm.mock.calls.reduce((sum, [, count]) => sum + count, 0)).toBeGreaterThan(1000);
  expect(ids.map((id) => harness.get("Large", ["k", id]).total ?? 0)).toEqual(
    ids.map((id, index) => Number(id < LARGE_ENTITIES) + (isBad(id) ? 0 : 2) + (index < 500 ? 4 : 0)),
  );
  expect(harness.get("Small", "k")).toEqual({ total: LARGE_ENTITIES + 593 * 2 + 500 * 4 });
});
