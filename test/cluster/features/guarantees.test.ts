import { expect, onTestFinished, test } from "vitest";
import { freePort } from "../../../scripts/ports.js";
import { Opcode } from "../../../src/codec/frame.js";
import { closeTopics, openTopics } from "../../../src/cluster/kafka/setup.js";
import { encodeRecord } from "../../../src/cluster/record.js";
import { Tokens } from "../../../src/server/access.js";
import { silent } from "../../../src/storage/reporter.js";
import { event, feature, table } from "../../behaviour/build.js";
import { times } from "../../model/index.js";
import { selfSigned } from "../../server/certificate.js";
import { launch } from "../../server/process.js";
import { frame, until } from "../../server/wire.js";
import { BY_SHOP, BY_USER, COUNT, keysIn, NODES, SALE, sale, settled, useKafka } from "./nodes.js";

const { newCluster, broker } = useKafka();

/** The cluster's topics, to append what a node would have just before it died or while it was slow. */
async function topicsOf({ name, brokers }) {
  const topics = await openTopics({ name, brokers, security: {} }, 1 << 22, silent);
  onTestFinished(() => closeTopics(topics));
  return topics;
}
const recordOf = (header, body) =>
  encodeRecord({ version: 1, writer: 7, sequence: 1, ...header }, [
    frame(Opcode.Push, { event: "Sale", body }),
  ]);

test("a record that Kafka got twice counts once, with a snapshot and a restart in between", async () => {
  const cluster = newCluster(1);
  const first = await cluster.add();
  await first.register();
  const { data } = await topicsOf(cluster);
  const append = (sequence) => data.append(0, recordOf({ sequence }, sale("u")));
  for (const sequence of [1, 1, 2]) await append(sequence);
  await first.post("/snapshot");
  await first.close();
  for (const sequence of [2, 1, 3]) await append(sequence);
  expect(await (await cluster.add({ directory: first.directory })).count("u")).toBe(3);
});

test("a retry completes a push that reached only one of its partitions", async () => {
  const cluster = newCluster(2);
  const [node] = await cluster.start("0", "1");
  await node.register();
  const [[user], [shop]] = [keysIn(0, 2), keysIn(1, 2)];
  const body = sale(user, { shop, id: "a" });
  await (await topicsOf(cluster)).data.append(0, recordOf({}, body));
  const counts = async () => [await node.count(user), await node.count(shop, "ByShop")];
  expect(await counts()).toEqual([1, 0]);
  expect(await node.post("/push-batch/Sale", [body, body])).toMatchObject({
    count: 2,
    duplicates: 1,
    idempotent_replay: false,
  });
  expect(await node.post("/push/Sale", body)).toMatchObject({ idempotent_replay: true });
  expect(await counts()).toEqual([1, 1]);
});

test.each([
  { partitions: 1, late: 1, feeds: "feeds" },
  { partitions: 2, late: 0, feeds: "leaves out" },
])(
  "with $partitions partitions, a push that a registration overtook $feeds the new features",
  async ({ partitions, late }) => {
    const cluster = newCluster(partitions);
    const first = await cluster.add();
    await first.register([SALE, BY_USER]);
    await first.register([
      SALE,
      table("ByUser", "Sale", ["user"], { ...COUNT, added: feature("count") }),
      BY_SHOP,
    ]);
    await first.post("/snapshot");
    await first.close();
    const [user, shop] = keysIn(0, partitions, 2);
    await (await topicsOf(cluster)).data.append(0, recordOf({ version: 1 }, sale(user, { shop })));

    const node = await cluster.add({ directory: first.directory });
    await node.push(user, { shop });
    expect(await node.post("/get", { table: "ByUser", key: user })).toEqual({ count: 2, added: 1 + late });
    expect(await node.count(shop, "ByShop")).toBe(1 + late);
  },
);

test("registrations that race on several nodes each get a version of their own", async () => {
  const nodes = await newCluster(2).start("0", "1", "none");
  await nodes[0].register([SALE]);
  const register = (index) =>
    nodes[index % 3].register([table(`T${index}`, "Sale", ["user"], COUNT)], { partial: true });
  const replies = await Promise.all(times(6, register));
  expect(replies.map(({ registry_version }) => registry_version).sort((a, b) => a - b)).toEqual([
    2, 3, 4, 5, 6, 7,
  ]);
  await nodes[2].push("u");
  const { features } = await nodes[1].post("/push", {
    event: "Sale",
    data: sale("u"),
    get: times(6, (index) => `T${index}`),
  });
  expect(Object.values(features)).toEqual(times(6, () => ({ count: 2 })));
});

test("a registration whose node died before telling the partitions still reaches them", async () => {
  const cluster = newCluster(2);
  const [node] = await cluster.start("0", "1");
  const record = encodeRecord({ version: 0, writer: 7, sequence: 1 }, [
    frame(Opcode.Register, { nodes: NODES }),
  ]);
  await (await topicsOf(cluster)).control.append(0, record);
  expect((await node.call("GET /pipeline")).body.registry_version).toBe(1);
  expect(await node.count(keysIn(1, 2)[0])).toBe(0);
});

test("the pipeline cannot change while a node of another release is alive", async () => {
  const cluster = newCluster(1);
  const node = await cluster.add();
  await node.register();
  const { nodes } = await topicsOf(cluster);
  const beat = (status) => nodes.append(0, Buffer.from(JSON.stringify({ id: "old", ...status })));
  await beat({ release: "0.0.1", partitions: [] });
  await until(() => expect(node.status().nodes).toHaveLength(2));
  const change = { nodes: [SALE], force: true };
  expect(await node.call("POST /register", change)).toMatchObject({
    status: 409,
    code: "upgrade_in_progress",
  });
  expect(await node.register()).toMatchObject({ registry_version: 1 });
  await beat({});
  await until(() => node.post("/register", change));
});

test("a record in an unknown format stops its partition, and nothing after it is served", async () => {
  const cluster = newCluster(1, { timeoutMs: 3000 });
  const node = await cluster.add();
  await node.register();
  await (await topicsOf(cluster)).data.append(0, Buffer.alloc(40, 9));
  expect(await node.call("POST /get", { table: "ByUser", key: "u" })).toMatchObject({
    status: 503,
    code: "not_ready",
  });
  expect((await node.admin("GET /ready")).status).toBe(503);
  expect(cluster.log.find(({ kind }) => kind === "partition.failed").error).toContain("newer Freshet");
});

test("windows and entities expire on an idle cluster, and every replica frees them", async () => {
  const nodes = await newCluster(2).start("all", "all");
  const visit = event("Visit", { user: "str" }, { cold_after: "5s" });
  const recent = table("Recent", "Visit", ["user"], { ...COUNT, lately: feature("count", { window: "1s" }) });
  await nodes[0].register([visit, recent]);
  const { features } = await nodes[0].post("/push", { event: "Visit", data: { user: "u" }, get: ["Recent"] });
  expect(features.Recent).toEqual({ count: 1, lately: 1 });
  const row = () => nodes[1].post("/get", { table: "Recent", key: "u" });
  await until(async () => expect(await row()).toEqual({ count: 1, lately: 0 }));
  await until(async () => expect(await row()).toEqual({}));
  for (const node of nodes)
    await until(async () =>
      expect(await node.metrics()).toMatchObject({
        beava_entity_count_resident: 0,
        beava_cold_entity_evictions_total: 1,
      }),
    );
});

test("with Kafka frozen, a read is refused unless it allows for staleness, and the node recovers by itself", async () => {
  const nodes = await newCluster(2, { timeoutMs: 3000 }).start("0", "1");
  const [node] = nodes;
  const [key] = keysIn(1, 2);
  await node.register();
  await node.push(key);
  expect(await node.count(key)).toBe(1);
  const read = (more) => node.call("POST /get", { table: "ByUser", key, ...more });
  expect(await read({ max_staleness_ms: "1s" })).toMatchObject({ status: 400, code: "invalid_request" });

  broker().pause();
  onTestFinished(() => broker().resume());
  expect(await read({})).toMatchObject({ status: 503, code: "not_ready" });
  await until(async () => expect((await node.admin("GET /ready")).body).toEqual({ status: "not_ready" }));
  expect(await node.call("POST /push/Sale", sale(key))).toMatchObject({ status: 503, code: "not_ready" });
  expect((await read({ max_staleness_ms: 60_000 })).body).toEqual({ count: 1 });
  expect(await read({ max_staleness_ms: 500 })).toMatchObject({ status: 503, code: "not_ready" });

  broker().resume();
  for (const each of nodes)
    await until(async () => expect((await each.admin("GET /ready")).status).toBe(200));
  expect(await node.count(key)).toBe(1);
});

test.each([1, 2])(
  "with %i partitions, a replica at its memory limit makes every node refuse what would grow it",
  async (partitions) => {
    const cluster = newCluster(partitions);
    const nodes = [
      await cluster.add({ nodeId: "roomy" }),
      await cluster.add({ nodeId: "small", hold: "0", memoryBytesMax: 300_000 }),
    ];
    const [roomy, small] = nodes;
    await settled(nodes);
    await roomy.register([SALE, BY_USER]);
    const [unseen, ...users] = keysIn(0, partitions, 10_001);
    await roomy.post(
      "/push-batch/Sale",
      users.map((user) => sale(user)),
    );
    await until(() => expect(roomy.status().nodes[1]).toMatchObject({ id: "small", is_full: true }));

    for (const node of nodes)
      expect(await node.call("POST /push/Sale", sale(unseen))).toMatchObject({
        status: 507,
        code: "memory_limit",
      });
    // With one partition, an entity that is there already needs no more. With two, the other partition has room.
    const [fits] = partitions === 1 ? users : keysIn(1, 2);
    await small.push(fits);
    for (const node of nodes)
      expect([await node.count(fits), await node.count(unseen)]).toEqual([partitions === 1 ? 2 : 1, 0]);

    await roomy.register([SALE, table("ByUser", "Sale", ["user"], { again: feature("count") })], {
      force: true,
    });
    await until(() => roomy.push(unseen));
  },
);

test("the largest batch goes through, and each node holds only its own partitions' entities", async () => {
  const nodes = await newCluster(4).start("0", "1-3");
  await nodes[0].register([SALE, BY_USER]);
  const sales = times(80_000, (index) => ({ user: `u${index}`, shop: "s", amount: 1, id: `${index}` }));
  const body = sales
    .map((each) => JSON.stringify(each))
    .join("\n")
    .slice(0, 1 << 22)
    .replace(/\n.*$/, "");
  const { count, duplicates } = await nodes[0].post("/push-batch/Sale", body);
  expect([count > 70_000, duplicates]).toEqual([true, 0]);

  const metrics = await Promise.all(nodes.map((node) => node.metrics()));
  const entities = metrics.map((each) => each['freshet_table_entities{table="ByUser"}']);
  expect(entities[0] + entities[1]).toBe(count);
  expect(entities[0] / count).toBeCloseTo(0.25, 1);
  expect(metrics[0]).toMatchObject({
    freshet_events_total: count,
    freshet_cluster_nodes: 2,
    'freshet_cluster_partition_replicas{partition="3"}': 1,
    'freshet_cluster_partition_lag{partition="0"}': 0,
  });
});

test("pipelined reads of large rows are all answered, within the limit on buffers", async () => {
  const nodes = await newCluster(1, { bufferedBytesMax: 16 << 20 }).start("all", "none");
  const shop = "s".repeat(60_000);
  await nodes[0].register([
    SALE,
    table("Latest", "Sale", ["user"], { shop: feature("last", { field: "shop" }) }),
  ]);
  await nodes[0].push("u", { shop });
  for (const node of nodes) {
    const client = await node.tcp();
    client.send(...times(700, () => frame(Opcode.Get, { table: "Latest", key: "u" })));
    const replies = await client.take(700);
    expect(replies.map(({ code, body }) => code ?? body.shop.length)).toEqual(times(700, () => shop.length));
  }
});

test("what needs retained events is refused, and a pipeline that asks for them is warned", async () => {
  const node = await newCluster(1).add();
  const { warnings } = await node.register([{ ...SALE, keep_events_for: "1h" }, BY_USER]);
  expect(warnings).toEqual([expect.stringContaining('keep_events_for has no effect on "Sale"')]);
  const refusal = { status: 501, code: "unsupported_in_cluster" };
  expect(
    await node.call("POST /register", { nodes: [BY_SHOP], partial: true, backfill: true }),
  ).toMatchObject(refusal);
  expect(await node.call("POST /explain", { table: "ByUser", key: "u" })).toMatchObject(refusal);
});

test("clients need their tokens, and peers the peer token, which no client's can stand in for", async () => {
  const [read, write, admin, peer] = ["read", "write", "admin", "peer"].map((name) => name.padEnd(16, "-"));
  const as = (token) => ({ Authorization: token && `Bearer ${token}` });
  const tokens = new Tokens({ read: [read], write: [write], admin: [admin] });
  const cluster = newCluster(1, { tokens, peerTokens: [peer], headers: as(admin) });
  const [front, holder] = await cluster.start("none", "all");
  await front.register();
  await front.push("u");
  expect(await front.count("u")).toBe(1);

  const get = { table: "ByUser", key: "u" };
  expect((await front.call("POST /get", get, as(write))).status).toBe(403);
  expect(
    (await front.call("POST /push", { event: "Sale", data: sale("u"), get: ["ByUser"] }, as(write))).status,
  ).toBe(403);
  expect((await front.call("POST /get", get, as(peer))).status).toBe(401);
  const statusOf = async (line, token, body = "") => (await holder.admin(line, body, as(token))).status;
  expect([await statusOf("GET /cluster", undefined), await statusOf("GET /cluster", read)]).toEqual([
    401, 200,
  ]);
  expect(await statusOf("POST /cluster/hold", read, '{"hold":"none"}')).toBe(403);

  const path = `POST /cluster/peer/${(await topicsOf(cluster)).data.id}`;
  const query = "?partition=0&version=0&staleness=0&offset=0&id=0";
  for (const action of ["copy", "read", "verdict", "snapshot"])
    for (const token of [undefined, write, admin])
      expect(await statusOf(`${path}/${action}${query}`, token)).toBe(401);
  expect(await statusOf(`${path}/copy${query}`, peer)).toBe(200);
  expect(
    await statusOf(`${path}/read${query}`, peer, frame(Opcode.Push, { event: "Sale", data: sale("u") })),
  ).toBe(400);
  expect(await front.count("u")).toBe(1);
});

test("peers speak TLS when the listeners do, and send nothing to one whose certificate they do not trust", async () => {
  const tls = selfSigned();
  const cluster = newCluster(1, { tls, timeoutMs: 3000 });
  const port = await freePort();
  const holder = await cluster.add({ admin: { host: "127.0.0.1", port }, advertise: `localhost:${port}` });
  await holder.register();
  const [trusting, wary] = [
    await cluster.add({ hold: "none", peerCa: tls.cert }),
    await cluster.add({ hold: "none" }),
  ];
  await settled([holder, trusting, wary]);
  await trusting.push("u");
  expect(await trusting.count("u")).toBe(1);
  const { body } = await wary.call("POST /get", { table: "ByUser", key: "u" });
  expect(body.error).toMatchObject({
    code: "not_ready",
    reason: expect.stringContaining("self-signed certificate"),
  });
});

test("a node says so when another has its id", async () => {
  const cluster = newCluster(1, { nodeId: "twin" });
  const complaints = () => cluster.log.filter(({ kind }) => kind === "cluster.duplicate_id");
  await (await cluster.add()).close();
  await cluster.add();
  expect(complaints()).toEqual([]);
  await cluster.add();
  await until(() => expect(complaints()).toHaveLength(2));
});

test("a server without --kafka loads none of the cluster's code", async () => {
  const addresses = ["http", "tcp", "admin"].flatMap((name) => [`--${name}-addr`, "127.0.0.1:0"]);
  const server = launch(["--memory-only", ...addresses], { NODE_DEBUG: "esm" });
  await until(() => expect(server.output).toContain("server.ready"));
  // Only then has all of the loader's trace come through its pipe.
  server.child.kill("SIGTERM");
  await server.exited;
  expect(server.output).toContain("/server/commands.js");
  expect(server.output).not.toMatch(/@platformatic|\/cluster\/[\w-]+\.js/);
});
