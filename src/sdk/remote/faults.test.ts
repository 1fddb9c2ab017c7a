/** The remote client against a real server, through a proxy that loses, delays and cuts up its traffic. */
import { getEventListeners, once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setImmediate, setTimeout } from "node:timers/promises";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { startServer } from "../../../scripts/servers.js";
import * as bv from "../index.js";

const fields = { id: bv.str().optional(), user: bv.str() };
const Plain = bv.event("Plain", fields);
const Deduped = bv.event("Deduped", fields, { dedupeKey: "id" });
const Brief = bv.event("Brief", fields, { dedupeKey: "id", dedupeWindow: "1s" });
const [PlainUser, DedupedUser] = [Plain, Deduped].map((event) =>
  bv.table(`${event.name}User`, event, { key: "user" }, (e) => ({
    events: bv.count(),
    name: bv.last(e.user),
  })),
);

const upTo = (length) => Array.from({ length }, (_, index) => index);
const outcomeOf = (promise) => promise.catch((error) => error);

async function listen(onSocket) {
  const sockets = new Set();
  const listener = createServer({ noDelay: true }, (socket) => {
    sockets.add(socket.on("error", () => {}));
    onSocket(socket);
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  const stop = () => {
    listener.close();
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(stop);
  return { port: listener.address().port, stop };
}

/** `onReply` decides what becomes of the server's bytes, once the server has acted on the request. */
async function startProxy(targetPort) {
  const proxy = { targetPort, writes: 0, pass: (bytes, client) => client.write(bytes), onReply: undefined };
  const listener = await listen((client) => {
    const upstream = connect(proxy.targetPort, "127.0.0.1").setNoDelay();
    upstream.on("error", () => {}).on("close", () => client.destroy());
    upstream.on("data", (bytes) => (proxy.onReply ?? proxy.pass)(bytes, client));
    client.on("close", () => upstream.destroy()).on("data", () => proxy.writes++);
    client.pipe(upstream);
  });
  return Object.assign(proxy, listener, {
    loseNextReply() {
      proxy.onReply = (_, client) => {
        proxy.onReply = undefined;
        client.destroy();
      };
    },
    /** Returns a function that lets the held replies through. */
    hold() {
      const held = [];
      proxy.onReply = (...reply) => held.push(reply);
      return () => {
        proxy.onReply = undefined;
        for (const reply of held) proxy.pass(...reply);
      };
    },
  });
}

let server, direct;
beforeAll(async () => {
  server = await startServer("freshet", { args: ["--test-mode"] });
  direct = bv.connect(server.tcpUrl);
});
afterAll(() => direct.close().then(() => server.stop()));

const eventsOf = async (table, user = "u") => (await direct.get(table, user)).events;

describe.each([
  ["tcp", "tcpPort", "httpPort"],
  ["http", "httpPort", "tcpPort"],
])("over %s", (scheme, rightPort, wrongPort) => {
  function clientOf(port, options) {
    const app = bv.connect(`${scheme}://127.0.0.1:${port}`, options);
    onTestFinished(() => app.close());
    return app;
  }

  async function throughProxy(options) {
    const proxy = await startProxy(server[rightPort]);
    const app = clientOf(proxy.port, options);
    await app.ping({ timeoutMs: 10_000 });
    return { proxy, app };
  }

  beforeEach(async () => {
    await direct.reset();
    await direct.register(PlainUser, DedupedUser, Brief);
  });

  test("calls made in one tick travel together and share one timer", async () => {
    const { proxy, app } = await throughProxy();
    const timers = vi.spyOn(globalThis, "setTimeout");
    onTestFinished(() => timers.mockRestore());
    proxy.writes = 0;
    await Promise.all(upTo(200).map(() => app.push(Plain, { user: "u" }, { timeoutMs: 7777 })));
    expect(proxy.writes).toBeLessThanOrEqual(2);
    expect(timers.mock.calls.filter(([, ms]) => ms === 7777)).toHaveLength(1);
  });

  test("replies cut at any byte reach their own callers", async () => {
    const { proxy, app } = await throughProxy();
    const users = upTo(30).map((n) => `user ${n}`);
    await direct.pushMany(
      Plain,
      users.map((user) => ({ user })),
    );
    let trickling = Promise.resolve();
    proxy.onReply = (bytes, client) => {
      trickling = trickling.then(async () => {
        for (let at = 0, size = 1; at < bytes.length; at += size, size = (size % 11) + 1) {
          client.write(bytes.subarray(at, at + size));
          await setImmediate();
        }
      });
    };
    const rows = await Promise.all(users.map((user) => app.get(PlainUser, user)));
    expect(rows.map(({ name }) => name)).toEqual(users);
  });

  test("a call that timed out or was aborted does not hand its late reply to the next", async () => {
    const { proxy, app } = await throughProxy();
    await direct.pushMany(
      Plain,
      ["a", "b", "c", "d"].map((user) => ({ user })),
    );
    const release = proxy.hold();
    const aborter = new AbortController();
    const timedOut = outcomeOf(app.get(PlainUser, "a", { timeoutMs: 30 }));
    const aborted = outcomeOf(app.get(PlainUser, "b", { signal: aborter.signal }));
    const patient = app.get(PlainUser, "c");
    expect(await timedOut).toBeInstanceOf(bv.ConnectionError);
    expect(await timedOut).toMatchObject({ code: "timeout", maybeApplied: true });
    aborter.abort();
    expect(await aborted).toBe(aborter.signal.reason);
    const later = app.get(PlainUser, "d");
    release();
    expect([(await patient).name, (await later).name]).toEqual(["c", "d"]);
  });

  test("a push that is aborted before it leaves is not sent, and a signal keeps no listener", async () => {
    const { app } = await throughProxy();
    const [aborter, { signal }] = [new AbortController(), new AbortController()];
    const pushes = upTo(40).map((n) =>
      outcomeOf(app.push(Plain, { user: `u${n % 2}` }, { signal: n % 2 ? aborter.signal : signal })),
    );
    expect(getEventListeners(signal, "abort")).toHaveLength(1);
    aborter.abort();
    await Promise.all(pushes);
    expect([await eventsOf(PlainUser, "u0"), await eventsOf(PlainUser, "u1")]).toEqual([20, 0]);
    expect(getEventListeners(signal, "abort")).toHaveLength(0);
  });

  test.each([{ pendingCallsMax: 50 }, { pendingBytesMax: 2000 }])(
    "past %j calls are refused at once, until the server catches up",
    async (limits) => {
      const { proxy, app } = await throughProxy(limits);
      const release = proxy.hold();
      const pushes = upTo(100).map(() => outcomeOf(app.push(Plain, { user: "u" })));
      await setImmediate();
      expect(await outcomeOf(app.ping())).toMatchObject({ code: "overloaded" });
      release();
      const admitted = (await Promise.all(pushes)).findIndex(({ code }) => code === "overloaded");
      expect(admitted).toBeGreaterThan(30);
      await app.push(Plain, { user: "u" });
      expect(await eventsOf(PlainUser)).toBe(admitted + 1);
    },
  );

  test("when the server stops reading, later calls stay in the client and expire unsent", async () => {
    const deaf = await listen((socket) => socket.pause());
    const app = clientOf(deaf.port);
    const user = "x".repeat(2 ** 20);
    const errors = await Promise.all(
      upTo(32).map(() => outcomeOf(app.push(Plain, { user }, { timeoutMs: 300 }))),
    );
    expect(errors.at(-1)).toMatchObject({ code: "timeout", maybeApplied: false });
    expect(errors[0]).toMatchObject({ code: "timeout", maybeApplied: true });
  });

  describe("after a lost reply", () => {
    test("reads and deduplicated pushes are repeated, and count once", async () => {
      const { proxy, app } = await throughProxy();
      proxy.loseNextReply();
      const [ack, , { features }, row] = await Promise.all([
        app.push(Deduped, { id: "1", user: "u" }),
        app.pushMany(Deduped, [{ id: "2", user: "u" }]),
        app.pushAndGet(Deduped, { id: "3", user: "u" }, [DedupedUser]),
        app.get(DedupedUser, "u"),
      ]);
      expect([ack.duplicate, features.DedupedUser.events, row.events]).toEqual([true, 3, 3]);
    });

    const NeverRegistered = bv.event("Plain", fields, { dedupeKey: "id" });
    const body = { id: "1", user: "u" };
    test.each([
      ["a push without dedupe", (app) => app.push(Plain, body), 1],
      ["a push without its dedupe id", (app) => app.push(Deduped, { user: "u" }), 1],
      ["a batch with one id missing", (app) => app.pushMany(Deduped, [body, { user: "u" }]), 2],
      [
        "a read from before a push",
        (app) => app.pushAndGet(Deduped, body, [DedupedUser], { read: "before" }),
        1,
      ],
      ["a push whose dedupe the server does not have", (app) => app.push(NeverRegistered, body), 1],
      ["a push whose dedupe window is shorter than its deadline", (app) => app.push(Brief, body), 0],
    ])("%s is not repeated", async (_, call, applied) => {
      const { proxy, app } = await throughProxy();
      proxy.loseNextReply();
      const [error, pong] = await Promise.all([outcomeOf(call(app)), app.ping()]);
      expect(error).toMatchObject({ code: "connection_lost", maybeApplied: true });
      expect(pong).toEqual(await direct.ping());
      expect((await eventsOf(PlainUser)) + (await eventsOf(DedupedUser))).toBe(applied);
    });
  });

  test("a connection that falls silent is replaced", async () => {
    const { proxy, app } = await throughProxy({ timeoutMs: 150 });
    let dead;
    proxy.onReply = (bytes, client) => client !== (dead ??= client) && proxy.pass(bytes, client);
    expect(await outcomeOf(app.ping())).toMatchObject({ code: "timeout" });
    expect(await app.ping({ timeoutMs: 5000 })).toEqual(await direct.ping());
  });

  test("a call with a longer deadline outlasts the client's", async () => {
    const { proxy, app } = await throughProxy({ timeoutMs: 40 });
    const release = proxy.hold();
    const pushed = app.push(Plain, { user: "u" }, { timeoutMs: 5000 });
    await setTimeout(120);
    release();
    expect(await pushed).toEqual({ duplicate: false });
  });

  test("a server that was never there fails calls at once, and one that has gone at their deadline", async () => {
    const { proxy, app } = await throughProxy();
    proxy.stop();
    const unreachable = {
      code: "unreachable",
      maybeApplied: false,
      message: expect.stringMatching(/REFUSED/),
    };
    const stranger = clientOf(proxy.port, { timeoutMs: 2 ** 30 });
    await setTimeout(20);
    expect(await outcomeOf(stranger.push(Plain, { user: "u" }))).toMatchObject(unreachable);
    expect(await outcomeOf(app.push(Plain, { user: "u" }, { timeoutMs: 200 }))).toMatchObject(unreachable);
  });

  test("the other protocol's port is named as the mistake", async () => {
    expect(await outcomeOf(clientOf(server[wrongPort]).ping())).toMatchObject({ code: "unexpected_reply" });
  });

  test("a reply of the wrong kind fails the calls instead of reaching one", async () => {
    const { proxy, app } = await throughProxy();
    const pong = Buffer.from([0, 0, 0, 5, 0, 0, 1, ...Buffer.from("{}")]);
    const head = scheme === "http" ? `HTTP/1.1 200 OK\r\ncontent-length: ${pong.length}\r\n\r\n` : "";
    proxy.onReply = (_, client) => client.write(Buffer.concat([Buffer.from(head), pong]));
    expect(await outcomeOf(app.get(PlainUser, "u"))).toMatchObject({ code: "unexpected_reply" });
    proxy.onReply = undefined;
    expect(await app.get(PlainUser, "u")).toEqual({ events: 0, name: null });
  });

  test("through a kill and a restart, every call settles and no event is lost or doubled", async () => {
    const dataDir = await mkdtemp(join(tmpdir(), "freshet-"));
    let mortal = await startServer("freshet", { dataDir });
    onTestFinished(() => mortal.stop().then(() => rm(dataDir, { recursive: true })));
    const app = clientOf(mortal[rightPort], { timeoutMs: 50_000 });
    await app.register(PlainUser, DedupedUser);

    let isRunning = true;
    const tallies = upTo(50).map((n) => ({ user: `u${n}`, deduped: 0, plain: 0, unknown: 0 }));
    const callers = tallies.map(async (tally) => {
      const { user } = tally;
      while (isRunning) {
        const [plain, , { name }] = await Promise.all([
          outcomeOf(app.push(Plain, { user })),
          app.push(Deduped, { id: `${user}/${tally.deduped++}`, user }),
          app.get(DedupedUser, user),
        ]);
        expect(name).toBe(user);
        if (plain instanceof Error)
          expect(plain).toMatchObject({ code: "connection_lost", maybeApplied: true });
        tally[plain instanceof Error ? "unknown" : "plain"]++;
      }
    });
    await vi.waitUntil(() => tallies[0].plain > 5, { timeout: 20_000, interval: 5 });
    await mortal.stop("SIGKILL");
    const addresses = [
      "--http-addr",
      `127.0.0.1:${mortal.httpPort}`,
      "--tcp-addr",
      `127.0.0.1:${mortal.tcpPort}`,
    ];
    mortal = await startServer("freshet", { dataDir, args: addresses });
    isRunning = false;
    await Promise.all(callers);

    for (const { user, deduped, plain, unknown } of tallies) {
      expect((await app.get(DedupedUser, user)).events).toBe(deduped);
      const { events } = await app.get(PlainUser, user);
      expect(events).toBeGreaterThanOrEqual(plain);
      expect(events).toBeLessThanOrEqual(plain + unknown);
    }
  });
});

test.each([
  ["localhost:8080", {}, "needs a URL of one of these forms"],
  ["redis://:secret@localhost", {}, /^(?!.*secret)connect\(\) needs a URL/],
  ["tcp://localhost", { timeout: 5 }, 'has no option "timeout"'],
  ["tcp://localhost", { timeoutMs: Infinity }, "timeoutMs must be above 0 and at most"],
])("connect refuses %s with %j", (url, options, message) => {
  expect(() => bv.connect(url, options)).toThrow(message);
});
