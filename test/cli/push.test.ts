import { once } from "node:events";
import { connect, createServer } from "node:net";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import * as bv from "../../src/sdk/index.js";
import { serve, start } from "./run.js";
import { save } from "./scratch.js";

const { server, env, post, freshet } = await serve();
const Row = bv.event("Row", { run: bv.str(), n: bv.bigint(), note: bv.str().optional() });
const Run = bv.table("Run", Row, { key: "run" }, (e) => ({
  rows: bv.count(),
  total: bv.sum(e.n),
  last: bv.last(e.n),
}));
await post("/register", bv.registerPayload([Run]));

const stateOf = (run) => post("/get", { table: "Run", key: run });
/** The state after exactly rows 1 to `count`, in order. */
const firstRows = (count) => ({ rows: count, total: (count * (count + 1)) / 2, last: count });
const csv = (run, count, noteOf = () => "x") =>
  `run,n,note\n${Array.from({ length: count }, (_, index) => `${run},${index + 1},${noteOf(index + 1)}\n`).join("")}`;

describe.concurrent("freshet push", () => {
  test.each(["tcpUrl", "httpUrl"])("pushes every row in order to the server's %s", async (url) => {
    const path = save(`${url}.csv.gz`, gzipSync(csv(url, 60_000)));
    const result = await freshet(["push", "Row", path, "--url", server[url]]);
    expect(result).toEqual({ out: "✓ Pushed 60,000 rows to Row.\n", err: "", code: 0 });
    expect(await stateOf(url)).toEqual(firstRows(60_000));
  });

  test("reads standard input, maps a column, keeps 64 bits and notes a field that stayed empty", async () => {
    const pushed = await freshet(
      ["push", "Row", "--column", "n=id"],
      '{"run":"long","id":9223372036854775807}',
    );
    expect(pushed).toMatchObject({ err: 'note: no row had a value for "note"\n', code: 0 });
    expect((await freshet(["get", "Run", "long", "--json"])).out).toContain('"last":9223372036854775807');
  });

  test("stops at a bad row, says what arrived, and resumes from there", async () => {
    const content = csv("resume", 30_000);
    const stopped = await freshet(["push", "Row"], content.replace(",20000,", ",2e,"));
    expect(stopped.code).toBe(1);
    expect(stopped.err.split("\n")).toEqual([
      'error: standard input, line 20001, column "n": "2e" is not a number',
      "Pushed:      rows 1 to 19,999 (through line 20000)",
      "Not pushed:  that row and all after it",
      "To go on, fix it and run again with --skip 19999, or leave it out with --skip 20000.",
      "",
    ]);
    expect(await stateOf("resume")).toEqual(firstRows(19_999));
    expect((await freshet(["push", "Row", "--skip", "19999"], content)).code).toBe(0);
    expect(await stateOf("resume")).toEqual(firstRows(30_000));
  });

  test("a row that the server refuses leaves no hole, however many batches wait behind it", async () => {
    const path = save(
      "refused.csv",
      csv("refused", 5000, (n) => (n === 1234 ? "\x1b[2J" : "x")),
    );
    const checked = await freshet(["push", "Row", path, "--dry-run", "--json"]);
    expect(JSON.parse(checked.out)).toMatchObject({ pushed: 0, checked: 1233, error: { line: 1235 } });
    expect(await stateOf("refused")).toEqual({});

    const { out, code } = await freshet(["push", "Row", path, "--batch-size", "100", "--json"]);
    expect([checked.code, code]).toEqual([1, 1]);
    expect(JSON.parse(out)).toMatchObject({ pushed: 1233, unknown: 0, error: { line: 1235 } });
    expect(await stateOf("refused")).toEqual(firstRows(1233));
  });

  test("counts the rows that dedupe dropped", async () => {
    await post("/register", {
      ...bv.registerPayload([bv.event("Once", { id: bv.str() }, { dedupeKey: "id" })]),
      partial: true,
    });
    const { out } = await freshet(["push", "Once"], "id\na\nb\na\n");
    expect(out).toBe("✓ Pushed 3 rows to Once. 1 repeated a dedupe key and changed nothing.\n");
  });

  test("a row that nearly fills a request travels alone", async () => {
    const content = csv("large", 3000, (n) => "x".repeat(n === 2000 ? 4_190_000 : 10));
    expect((await freshet(["push", "Row", save("large.csv", content)])).code).toBe(0);
    expect(await stateOf("large")).toEqual(firstRows(3000));
  });

  test("rows from an open pipe go out at once, and an interrupt reports them exactly", async () => {
    const { child, result } = start(["push", "Row"], env);
    child.stdin.write(csv("pipe", 3));
    await expect.poll(() => stateOf("pipe"), { timeout: 30_000 }).toEqual(firstRows(3));
    child.kill("SIGINT");
    expect(await result).toMatchObject({
      code: 130,
      err: expect.stringContaining("run again with --skip 3."),
    });
  });

  test("a batch whose reply is lost is called unknown and is not sent again", async () => {
    let replies = 0;
    const proxy = createServer((client) => {
      const upstream = connect(server.tcpPort, "127.0.0.1");
      client.pipe(upstream).on("data", (reply) => {
        // The pipeline and two batches are answered.
        if (++replies <= 3) return void client.write(reply);
        client.destroy();
        upstream.destroy();
      });
    }).listen(0, "127.0.0.1");
    await once(proxy, "listening");
    const url = `tcp://127.0.0.1:${proxy.address().port}`;
    const { err, code } = await freshet([
      "push",
      "Row",
      save("lost.csv", csv("lost", 100)),
      "--batch-size",
      "10",
      "--url",
      url,
    ]);
    proxy.close();
    expect(code).toBe(3);
    expect(err).toMatch(
      /Pushed: +rows 1 to 20 .*\nUnknown: +rows 21 to 30;.*\nNot pushed: +any row after row 30\n/,
    );
    expect(await stateOf("lost")).toEqual(firstRows(30));
  });

  test("a file's text reaches the terminal without its escapes", async () => {
    const { err } = await freshet(["push", "Row", save("\x1b[2J.csv", "run,n\na,\x1b]0;x\x07\x9b\u202e")]);
    expect(err).toContain("Nothing was pushed.");
    expect(err).toMatch(/^[ -~\n]+$/);
  });
});
