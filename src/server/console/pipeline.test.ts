import { expect, onTestFinished, test, vi } from "vitest";
import { event, feature, serve, table } from "../../../test/behaviour/build.js";
import { describeNodes } from "./nodes.js";
import { encodedPipeline } from "./pipeline.js";

const nodes = (agg) => [event("E", { id: "i64" }), table("T", "E", ["id"], agg)];

test("a plan is described once, and a registration between two slices starts it again", async () => {
  let now = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => ++now);
  onTestFinished(() => clock.mockRestore());
  const h = serve(nodes({ n: feature("count") }));
  const interrupted = encodedPipeline(h.commands);
  h.register({ nodes: nodes({ n: feature("count"), seen: feature("last_seen") }) });
  const reply = await interrupted;
  expect(JSON.parse(Buffer.from(reply))).toEqual({ nodes: [...describeNodes(h.engine)] });
  expect(await encodedPipeline(h.commands)).toBe(reply);
});
