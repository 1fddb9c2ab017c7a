/** Histories recorded while nodes and three brokers are killed and frozen. */
import { setTimeout } from "node:timers/promises";
import { afterAll, beforeAll, beforeEach, expect, test, vi } from "vitest";
import { startKafka } from "../../../scripts/kafka/index.js";
import { describeTopic } from "../../../scripts/kafka/topic.js";
import { Sale, Shop, User } from "../history/pipeline.js";
import { partitionOf } from "./replay.js";
import { OVERLAPPING, PATIENTLY, REPLICATED, Trial } from "./trial.js";

vi.setConfig({ testTimeout: 300_000 });

let kafka;
beforeAll(async () => {
  kafka = await startKafka({ brokers: 3 });
}, 300_000);
afterAll(() => kafka?.stop());
// A test that failed may have left a broker down.
beforeEach(async () => {
  for (const broker of kafka.brokers) broker.resume();
  await Promise.all(kafka.brokers.filter(({ pid }) => pid === undefined).map((broker) => broker.start()));
});

/** The partitions of one of a cluster's topics, once each has all three replicas in sync. */
function whenInSync({ name }, topic) {
  return vi.waitFor(
    async () => {
      const { partitions } = await describeTopic(kafka.addresses, `${name}.${topic}`);
      for (const { isr } of partitions) expect(isr).toHaveLength(3);
      return partitions;
    },
    { ...PATIENTLY, interval: 250 },
  );
}

async function leaderOf(cluster, topic, partition = 0) {
  await Promise.all(["data", "control"].map((each) => whenInSync(cluster, each)));
  return kafka.brokers[(await whenInSync(cluster, topic))[partition].leader];
}

test.each([
  ["one partition", REPLICATED],
  ["six partitions", OVERLAPPING],
])("with %s, no fault loses, doubles, reorders or hides a push", async (_, placement) => {
  const trial = await Trial.start({ brokers: kafka.addresses, ...placement });
  const { cluster, recorder } = trial;
  const { nodes } = cluster;
  const hasty = { timeoutMs: 1500 };
  for (const [at, { id, server }] of nodes.entries()) {
    recorder.pushWithIds(`ids from ${id}`, trial.connectFrom(at, at === 0 ? "httpUrl" : "tcpUrl"));
    recorder.pushWithoutIds(`no ids from ${id}`, trial.connectFrom(at, "tcpUrl"));
    // These stay with their node, so that calls are waiting for it when it wakes or restarts.
    recorder.readLatest(`reads at ${id}`, trial.connect(server.tcpUrl, hasty));
  }
  recorder.pushTwice(
    "retries",
    nodes.map(({ server }) => trial.connect(server.httpUrl, hasty)),
  );
  await trial.progress();

  trial.note("kill node0, after a snapshot");
  await vi.waitUntil(
    async () => (await fetch(`${nodes[0].server.httpUrl}/snapshot`, { method: "POST" })).ok,
    PATIENTLY,
  );
  await trial.progress(30);
  await nodes[0].stop();
  await trial.progress();
  await nodes[0].start();
  await cluster.settled();

  trial.note("register a table while node1 is frozen");
  nodes[1].pause();
  const registrar = trial.connect(nodes[2].server.tcpUrl);
  await vi.waitFor(() => recorder.registerVisits(registrar), PATIENTLY);
  await trial.progress();
  nodes[1].resume();
  await trial.progress();

  const globalLeader = await leaderOf(cluster, "data", partitionOf("", placement.partitions));
  trial.note(`kill broker ${globalLeader.id}, which leads the global table's partition, and node2`);
  await Promise.all([globalLeader.kill(), nodes[2].stop()]);
  await Promise.all([trial.progress(), nodes[2].start()]);
  await globalLeader.start();

  const frozen = await leaderOf(cluster, placement.partitions === 1 ? "data" : "control");
  trial.note(`freeze broker ${frozen.id} until it is deposed`);
  frozen.pause();
  await trial.progress();
  frozen.resume();
  await trial.progress();

  trial.note("kill every node");
  await Promise.all(nodes.map((node) => node.stop()));
  await Promise.all(nodes.map((node) => node.start()));
  await trial.progress();

  await trial.judge();
  expect(recorder.history.reads.length).toBeGreaterThan(500);
  expect(recorder.failures.length, "the faults were felt").toBeGreaterThan(0);
});

test("a node that dies midway through a fan-out leaves a push that its retry completes", async () => {
  // With no replicas, a frozen broker holds up its own partitions and no others.
  const env = { FRESHET_KAFKA_REPLICAS: "1" };
  const trial = await Trial.start({ brokers: kafka.addresses, partitions: 6, holds: ["all", "all"], env });
  const { name, nodes } = trial.cluster;
  const leadersOf = async (topic) =>
    (await describeTopic(kafka.addresses, `${name}.${topic}`)).partitions.map(
      ({ leader }) => kafka.brokers[leader],
    );
  const [[control], leaders] = await Promise.all(["control", "data"].map(leadersOf));
  const leaderOfKey = (key) => leaders[partitionOf(key, leaders.length)];
  const keys = Array.from({ length: 100 }, (_, n) => `key ${n}`);
  const shop = keys.find((key) => leaderOfKey(key) !== control);
  const user = keys.find((key) => leaderOfKey(key) !== leaderOfKey(shop));
  const [dying, survivor] = nodes.map(({ server }) => trial.connect(server.tcpUrl, { timeoutMs: 3000 }));
  const listOf = async (table, key) => (await vi.waitFor(() => survivor.get(table, key), PATIENTLY)).list;
  const lists = async () => ({ user: await listOf(User, user), shop: await listOf(Shop, shop) });
  await vi.waitFor(() => dying.push(Sale, { id: "first", n: 1, user, shop }), PATIENTLY);

  // The user's broker commits its record. The shop's is frozen, and dies with its own still unread.
  leaderOfKey(shop).pause();
  const sale = { id: "second", n: 2, user, shop };
  const outcome = dying.push(Sale, sale).catch((error) => error);
  await vi.waitUntil(async () => (await listOf(User, user)).length === 2, PATIENTLY);
  await nodes[0].stop();
  await leaderOfKey(shop).kill();
  await leaderOfKey(shop).start();
  expect(await outcome).toMatchObject({ maybeApplied: true });
  expect(await lists()).toEqual({ user: [1, 2], shop: [1] });

  await vi.waitFor(() => survivor.push(Sale, sale), PATIENTLY);
  expect(await lists()).toEqual({ user: [1, 2], shop: [1, 2] });
  expect(await vi.waitFor(() => survivor.push(Sale, sale), PATIENTLY)).toEqual({ duplicate: true });
  expect(await lists()).toEqual({ user: [1, 2], shop: [1, 2] });
});

test("a node that can reach only a deposed leader answers no read until it knows better", async () => {
  // Otherwise the reader would refuse just for having slept, and the leader's word would not be put to the test.
  const args = ["--cluster-timeout", "5m"];
  const trial = await Trial.start({ brokers: kafka.addresses, partitions: 1, holds: ["all", "all"], args });
  const { cluster } = trial;
  const [writer, reader] = cluster.nodes.map(({ server }) =>
    trial.connect(server.tcpUrl, { timeoutMs: 120_000 }),
  );
  const push = (n) => writer.push(Sale, { n, user: "u", shop: "s" });
  const deposed = await leaderOf(cluster, "data");
  const others = kafka.brokers.filter((broker) => broker !== deposed);
  await push(1);
  expect((await reader.get(User, "u")).list).toEqual([1]);

  // The reader and the old leader both sleep through an election and a push, and wake with nobody to tell them.
  cluster.nodes[1].pause();
  await setTimeout(500);
  deposed.pause();
  await push(2);
  for (const broker of others) broker.pause();
  deposed.resume();
  cluster.nodes[1].resume();
  const read = reader.get(User, "u");
  expect(await Promise.race([read, setTimeout(3000, "no answer")])).toBe("no answer");
  for (const broker of others) broker.resume();
  expect((await read).list).toEqual([1, 2]);
});
