import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { JsonReader } from "../../src/codec/json-reader.js";
import { encodeJson, readDocument } from "../../src/codec/tree.js";
import { Random, randomFields } from "../model/index.js";
import { EVENT, everyOperator, tableOf } from "../storage/every-state.js";
import { run, serve } from "./run.js";
import { scratch } from "./scratch.js";

const servers = { before: await serve(), after: await serve() };
const parse = (text) => readDocument(new JsonReader().reset(Buffer.from(text)));

test.for(["before", "after"])(
  "a training set of retained events is what a live server gave %s each, for every operator",
  async (read) => {
    const { server, post } = servers[read];
    const tables = [
      tableOf("User", ["user"], everyOperator(1)),
      tableOf("Shop", ["shop", "flag"], everyOperator(2)),
    ];
    await fetch(`${server.httpUrl}/register`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: encodeJson({ nodes: [{ ...EVENT, keep_events_for: "30d" }, ...tables] }),
    });
    await post("/get", { table: "User", key: "u1" });
    const random = new Random(3);
    const served = [];
    for (let index = 0; index < 150; index++) {
      const data = { ...randomFields(random, EVENT), id: `${index}` };
      const response = await fetch(`${server.httpUrl}/push`, {
        method: "POST",
        headers: { "content-type": "application/json" },
        body: encodeJson({ event: "Payment", data, get: ["User", "Shop"], read, fill: true }),
      });
      const rows = Object.entries(parse(await response.text()).features);
      served.push(
        rows.flatMap(([table, row]) => Object.entries(row).map(([name, x]) => [`${table}.${name}`, x])),
      );
    }

    const out = join(scratch, `${read}.jsonl`);
    const result = await run(["training-set", "--data-dir", server.dataDir, "--read", read, "--out", out]);
    expect(result).toMatchObject({ code: 0, err: "" });
    const rows = readFileSync(out, "utf8").trimEnd().split("\n").map(parse);
    expect(rows.map((row) => Object.entries(row).filter(([name]) => name.includes(".")))).toEqual(served);
  },
);
