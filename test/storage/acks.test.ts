import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Opcode } from "../../src/codec/frame.js";
import { encodeJson } from "../../src/codec/tree.js";
import { requestFrame } from "../../src/engine/command.js";
import { FakeDisk, systemError } from "./fake-disk.js";
import { probe, serve } from "./servers.js";

async function serveOnFakeDisk(options) {
  const disk = new FakeDisk();
  const start = (more) => serve("/data", { disk: disk.mount(), ...options, ...more });
  const server = await start();
  await server.register();
  return { disk, server, start };
}

/** Each sends one push on a connection of its own, and resolves with the ack. */
const TRANSPORTS = {
  HTTP: (server, data, isSync) => server.post(isSync ? "/push-sync" : "/push", { event: "Payment", data }),
  TCP(server, body, isSync) {
    const socket = connect(server.tcpPort, "127.0.0.1");
    onTestFinished(() => void socket.destroy());
    socket.write(
      requestFrame(isSync ? Opcode.PushSync : Opcode.Push, encodeJson({ event: "Payment", body })),
    );
    return new Promise((resolve) => socket.once("data", (bytes) => resolve(JSON.parse(bytes.subarray(7)))));
  },
};

const poll = (read) => expect.poll(read, { interval: 5, timeout: 10_000 });
const expectNoReply = async (...acks) =>
  expect(await Promise.race([...acks, sleep(60, "none")])).toBe("none");

describe.for(Object.entries(TRANSPORTS))("over %s", ([, push]) => {
  test("no ack leaves while the sync is held, not even for a deduplicated retry", async () => {
    const { disk, server } = await serveOnFakeDisk();
    const release = disk.holdSyncs();
    const first = push(server, { user: "u1", id: "a" });
    await poll(() => server.count("u1")).toBe(1);
    const retry = push(server, { user: "u1", id: "a" });
    await expectNoReply(first, retry).finally(release);
    expect(await first).toMatchObject({ idempotent_replay: false, ack_lsn: 2 });
    expect(await retry).toMatchObject({ idempotent_replay: true, ack_lsn: 2 });
  });

  test("with --ack written a push does not wait for the sync, and push-sync does", async () => {
    const { disk, server } = await serveOnFakeDisk({ ack: "written" });
    const release = disk.holdSyncs();
    expect(await push(server, { user: "plain-push" })).toMatchObject({ ack_lsn: 2 });
    expect(disk.pathsWith("plain-push")).not.toEqual([]);
    const synced = push(server, { user: "u2" }, true);
    await poll(() => server.count("u2")).toBe(1);
    await expectNoReply(synced).finally(release);
    expect(await synced).toMatchObject({ ack_lsn: 3 });
  });
});

test("with --ack written the log is soon synced unasked", async () => {
  const { disk, server } = await serveOnFakeDisk({ ack: "written" });
  let syncs = 0;
  disk.gate = async (operation) => operation === "sync" && syncs++;
  await server.push("u1");
  await poll(() => syncs).toBe(1);
});

test.for(["sync", "write"])(
  "after a failed %s: no ack, 503, reads go on, and a restart mends it",
  async (failing) => {
    const { disk, server, start } = await serveOnFakeDisk();
    await server.push("u1");
    disk.gate = async (operation) => operation === failing && Promise.reject(systemError("EIO"));
    await expect(server.push("u2")).rejects.toMatchObject({ status: 503, code: "outcome_unknown" });
    disk.gate = async () => {};
    await expect(server.push("u1")).rejects.toMatchObject({ status: 503, code: "wal_unavailable" });
    await expect(server.post("/snapshot")).rejects.toMatchObject({ status: 503, code: "snapshot_failed" });
    expect(await server.count("u1")).toBe(1);
    expect(await server.ready()).toBe("503 wal_unavailable");
    expect(await probe(server.adminUrl, "/health")).toBe("200 ok");
    expect(server.reports).toContainEqual({ kind: "log.failed", error: "EIO: injected" });
    await server.close();
    const restarted = await start();
    await restarted.push("u1");
    expect(await restarted.count("u1")).toBe(2);
  },
);

test("a disk that is nearly full refuses writes, serves reads, and takes writes again once it has space", async () => {
  const { disk, server } = await serveOnFakeDisk();
  await server.push("u1");
  disk.capacityBytes = disk.usedBytes + 1_000_000;
  await poll(server.ready).toBe("503 disk_full");
  await expect(server.push("u1")).rejects.toMatchObject({ status: 503, code: "disk_full" });
  expect(await server.count("u1")).toBe(1);
  disk.capacityBytes = 2 ** 40;
  await poll(server.ready).toBe("200 ready");
  await server.push("u1");
  expect(await server.count("u1")).toBe(2);
});

test("a disk that fills in the middle of a write gives no ack, and the server can restart on it", async () => {
  const { disk, server, start } = await serveOnFakeDisk();
  await server.push("u1");
  // It fills between two looks at its free space.
  disk.gate = async (operation) => operation === "freeBytes" && Promise.reject(systemError("EIO"));
  disk.capacityBytes = disk.usedBytes + 30;
  await expect(server.push("u1")).rejects.toMatchObject({ status: 503, code: "outcome_unknown" });
  await server.close();
  disk.gate = async () => {};
  const restarted = await start();
  expect(restarted.reports).toContainEqual(expect.objectContaining({ kind: "log.torn_tail", savedAs: null }));
  expect(await restarted.count("u1")).toBe(1);
  expect(await restarted.ready()).toBe("503 disk_full");
});

test("a snapshot that does not fit gives up before it takes the log's space", async () => {
  const { disk, server } = await serveOnFakeDisk();
  for (let batch = 0; batch < 3; batch++) {
    const bodies = Array.from({ length: 60 }, (_, i) => ({
      user: `${batch}-${i}`,
      note: "x".repeat(60_000),
    }));
    await server.post("/push-batch", { event: "Payment", bodies });
  }
  disk.capacityBytes = disk.usedBytes + (34 << 20);
  await expect(server.post("/snapshot")).rejects.toThrow("the disk is too full");
  expect(await disk.mount().list("/data/snapshots")).toEqual([]);
  expect(await server.push("u1")).toMatchObject({ idempotent_replay: false });
});

test("during recovery /ready is false, /health is true and progress is logged", async () => {
  const { disk, server, start } = await serveOnFakeDisk();
  await server.push("u1");
  await server.post("/snapshot");
  await server.push("u1");
  await server.close();
  let adminUrl;
  const probes = new Set();
  const now = performance.now.bind(performance);
  let skippedMs = 0;
  const spy = vi.spyOn(performance, "now").mockImplementation(() => now() + skippedMs);
  onTestFinished(() => spy.mockRestore());
  disk.gate = async (operation) => {
    if (operation !== "read") return;
    skippedMs += 2000;
    probes.add(await probe(adminUrl)).add(await probe(adminUrl, "/health"));
  };
  const restarted = await start({ onBound: (_, address) => (adminUrl ??= `http://${address}`) });
  expect([...probes]).toEqual(["503 recovering", "200 ok"]);
  expect(await restarted.ready()).toBe("200 ready");
  expect([...new Set(restarted.reports.map(({ kind, stage }) => stage ?? kind))]).toEqual([
    "snapshot",
    "log",
    "recovery.done",
  ]);
});
