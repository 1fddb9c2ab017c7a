import { expect, test } from "vitest";
import { event, feature, refusal, table } from "../../test/behaviour/build.js";
import { FakeDisk } from "../../test/storage/fake-disk.js";
import { Harness } from "../../test/support/harness.js";
import { Commands } from "../server/commands.js";
import { Database } from "./database.js";
import { dataPaths } from "./directory.js";

test("rows that expired are used again even while freed memory keeps the total over the limit", () => {
  const h = new Harness();
  h.commands = new Commands(new Database(h.engine, { clock: () => h.now, memoryBytesMax: 400_000 }));
  const agg = { first: feature("first_seen"), n: feature("count") };
  const pipeline = (name, settings) => [
    event(name, { id: "i64" }, settings),
    table(`By${name}`, name, ["id"], agg),
  ];
  h.register({ nodes: [...pipeline("A", { cold_after_ms: 1000 }), ...pipeline("B", {})] });
  const fill = (name) =>
    refusal(() => {
      for (let id = 0; id < 100_000; id++) h.push(name, { id });
    });

  expect(fill("A").code).toBe("memory_limit");
  h.at(2000).sweep();
  expect(fill("B").code).toBe("memory_limit");

  expect(h.engine.registry.usedBytes).toBeLessThan(400_000);
  h.push("A", { id: -1 });
  expect(h.get("ByA", -1)).toEqual({ first: 2000, n: 1 });
});

test("writes are refused while too much waits for the disk, and taken again once it has caught up", async () => {
  const disk = new FakeDisk();
  const database = await Database.open({
    paths: dataPaths("/data"),
    disk: disk.mount(),
    unwrittenBytesMax: 100_000,
  });
  const h = new Harness();
  h.commands = new Commands(database);
  h.register({ nodes: [event("Note", { text: "str" })] });
  const push = () => h.push("Note", { text: "x".repeat(60_000) });

  push();
  push();
  expect(refusal(push)).toMatchObject({ code: "overloaded", status: 503 });
  await database.store.log.whenSynced();
  expect(push().ack_lsn).toBe(4);
  await database.close();
});
