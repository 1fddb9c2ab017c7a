import { renameSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { save } from "../../test/cli/scratch.js";
import { loadPipeline, watchPipeline } from "./pipeline-file.js";

const events = (name) =>
  `import * as bv from "freshet";\nexport const E = bv.event("${name}", { id: bv.str() });\n`;
const TABLE = 'bv.table("T", E, { key: "id" }, () => ({ n: bv.count() }))';
const namesIn = async (path) => (await loadPipeline(path)).nodes.map(({ name }) => name);

test.each([
  ["a.ts", `${events("E")}const unused: number = await 1;\nexport const T = ${TABLE};`],
  ["b.mjs", `${events("E")}export default [${TABLE}];`],
  [
    "c.cjs",
    `const bv = require("freshet");\nconst E = bv.event("E", { id: bv.str() });\nexports.T = ${TABLE};`,
  ],
  ["d.json", '\ufeff{"nodes": [{"name": "E"}, {"name": "T"}]}'],
])("loads %s from a folder with nothing installed", async (name, content) => {
  expect(await namesIn(save(name, content))).toEqual(["E", "T"]);
});

test.each([
  ["syntax.ts", `${events("E")}const = 1;`, /syntax.ts, line 3: Unexpected token/],
  ["throws.ts", `${events("E")}\nbv.count({ window: "soon" });`, /throws.ts, line 4: window of count/],
  ["imports.ts", 'import "./absent.js";', /imports.ts, line 1: Cannot find module '.\/absent.js'$/],
  ["empty.ts", "export const n = 1;", /empty.ts: exports no events or tables/],
  ["comma.json", '{"nodes": [\n{},\n]}', /comma.json: line 3 is not valid JSON/],
  ["features.py", "", /a Python pipeline registers itself/],
])("says what is wrong with %s", async (name, content, message) => {
  await expect(loadPipeline(save(name, content))).rejects.toThrow(message);
});

test.each(["ts", "mjs"])(
  "a watch sees an imported .%s module that is saved by renaming",
  async (extension) => {
    const imported = save(`name.${extension}`, 'export const name = "Before";');
    const path = save(
      `watched.${extension}`,
      `import { name } from "./name.${extension}";\n${events("E").replace('"E"', "name")}`,
    );
    expect(await namesIn(path)).toEqual(["Before"]);
    const onChange = vi.fn();
    const stop = watchPipeline(path, onChange);
    renameSync(save("name.tmp", 'export const name = "After";'), imported);
    await expect.poll(() => onChange, { timeout: 10_000 }).toHaveBeenCalledOnce();
    stop();
    expect(await namesIn(path)).toEqual(["After"]);
  },
);
