import { expect, onTestFinished, test, vi } from "vitest";
import { event, feature, serve, table } from "../../../test/behaviour/build.js";
import { sizesOf } from "./sizes.js";

test("a sample that took long is kept, and scaled to the present count, until the pipeline changes", async () => {
  let now = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => ++now);
  onTestFinished(() => clock.mockRestore());
  const nodes = (agg) => [event("E", { id: "i64" }), table("T", "E", ["id"], agg)];
  const h = serve(nodes({ n: feature("count") }));
  const sizes = async () => (await sizesOf(h.commands))[0];
  expect(await sizes()).toMatchObject({ entities: 0, sampled: 0 });
  h.pushBatch("E", [{ id: 1 }, { id: 2 }]);
  expect(await sizes()).toMatchObject({ entities: 2, sampled: 2, featureBytes: [["n", 16]] });
  h.push("E", { id: 3 });
  expect(await sizes()).toMatchObject({ entities: 3, sampled: 2, featureBytes: [["n", 24]] });
  now += 60_000;
  expect(await sizes()).toMatchObject({ entities: 3, sampled: 3 });
  h.register({ nodes: nodes({ n: feature("count"), m: feature("count") }) });
  expect((await sizes()).featureBytes).toEqual([
    ["n", 24],
    ["m", 24],
  ]);
});
