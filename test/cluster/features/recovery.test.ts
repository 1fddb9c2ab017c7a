import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { Cluster } from "../../../scripts/cluster.js";
import { describeTopic } from "../../../scripts/kafka/topic.js";
import { dataPaths } from "../../../src/storage/directory.js";
import { times } from "../../model/index.js";
import { serve, until } from "../../server/wire.js";
import { filesIn, flipByte, newDirectory } from "../../storage/servers.js";
import { keysIn, sale, useKafka } from "./nodes.js";

const { newCluster, withAdmin, addresses } = useKafka();

const USERS = times(40, (index) => `u${index}`);
const pushAll = (node) =>
  node.post(
    "/push-batch/Sale",
    USERS.map((user) => sale(user)),
  );
const countsOn = async (node) => [...new Set(await Promise.all(USERS.map((user) => node.count(user))))];
const kindsOf = (cluster, id) => cluster.log.filter(({ node }) => node === id).map(({ kind }) => kind);

function configure(cluster, name, value) {
  const resource = { resourceType: 2, resourceName: `${cluster.name}.data` };
  const configs = [{ name, value, configOperation: 0 }];
  return withAdmin(async (admin) => {
    await admin.incrementalAlterConfigs({ resources: [{ ...resource, configs }] });
    await until(async () => {
      const [described] = await admin.describeConfigs({ resources: [resource] });
      expect(described.configs).toContainEqual(expect.objectContaining({ name, value }));
    });
  });
}

test("a node restarts from its snapshots and what Kafka holds after them", async () => {
  const cluster = newCluster(3);
  const first = await cluster.add();
  await first.register();
  await pushAll(first);
  const ack = await first.push("once", { id: "a" });
  await first.post("/snapshot");
  await cluster.deleteRecords();
  await pushAll(first);
  await first.close();

  const again = await cluster.add({ directory: first.directory });
  expect(await countsOn(again)).toEqual([2]);
  expect(await again.push("once", { id: "a" })).toEqual({ ...ack, idempotent_replay: true });
});

test("a node with a damaged snapshot goes back to the one before", async () => {
  const cluster = newCluster(1);
  const first = await cluster.add();
  await first.register();
  for (let round = 0; round < 2; round++) {
    await pushAll(first);
    await first.post("/snapshot");
    if (round === 0) await cluster.deleteRecords();
  }
  await first.close();
  flipByte(filesIn(first.directory, ".snapshot").at(-1), 100);

  expect(await countsOn(await cluster.add({ directory: first.directory, nodeId: "again" }))).toEqual([2]);
  expect(kindsOf(cluster, "again")).toContain("snapshot.damaged");
});

test("a new node, and one whose snapshots are too old, join from a peer once Kafka has lost the start", async () => {
  const cluster = newCluster(2);
  const [steady, absent] = await cluster.start("all", "all");
  await steady.register();
  await pushAll(steady);
  await steady.post("/snapshot");
  await absent.close();
  await pushAll(steady);
  await cluster.deleteRecords();

  const joined = [
    await cluster.add({ nodeId: "new" }),
    await cluster.add({ nodeId: "old", directory: absent.directory }),
  ];
  await pushAll(steady);
  await steady.close();
  for (const node of joined) expect(await countsOn(node)).toEqual([3]);
  for (const id of ["new", "old"]) expect(kindsOf(cluster, id)).toContain("snapshot.copied");
});

test("a node that sleeps through the retention loads a peer's snapshot, and never answers from what it had", async () => {
  const sleepers = await Cluster.start({ brokers: addresses(), partitions: 1, holds: ["all"] });
  onTestFinished(() => sleepers.stop());
  const [sleeper] = sleepers.nodes;
  const cluster = newCluster(1, {}, sleepers.name);
  const awake = await cluster.add();
  await awake.register();
  sleeper.pause();
  for (let round = 0; round < 5; round++) await pushAll(awake);
  await cluster.deleteRecords();
  sleeper.resume();
  const read = async () => {
    const body = JSON.stringify({ table: "ByUser", key: "u1" });
    return (await fetch(`${sleeper.server.httpUrl}/get`, { method: "POST", body })).json();
  };
  expect(await read()).toEqual({ count: 5 });

  await until(() =>
    expect(sleepers.log.join()).toMatch(/partition\.gap.*snapshot\.copied.*partition\.serving/),
  );
  await awake.close();
  expect(await read()).toEqual({ count: 5 });
});

test("a partition with a gap is not served until a peer that has it comes back", async () => {
  const cluster = newCluster(2, { timeoutMs: 3000 });
  const [holder, other] = await cluster.start("0", "1");
  const [[lost], [kept]] = [keysIn(0, 2), keysIn(1, 2)];
  await holder.register();
  await holder.push(lost, { shop: kept });
  await holder.post("/snapshot");
  await holder.close();
  await cluster.deleteRecords();

  await other.admin("POST /cluster/hold", { hold: "all" });
  await until(() => expect(kindsOf(cluster, "n1")).toContain("partition.gap"));
  expect(other.held()).toEqual({ 0: "loading", 1: "serving" });
  expect(other.status().unserved).toEqual([0]);
  expect(await other.call("POST /get", { table: "ByUser", key: lost })).toMatchObject({
    status: 503,
    code: "not_ready",
  });
  expect(await other.call("POST /push/Sale", sale(lost, { shop: kept }))).toMatchObject({
    status: 503,
    code: "not_ready",
  });
  expect(await other.count(kept, "ByShop")).toBe(1);

  await cluster.add({ hold: "0", directory: holder.directory });
  await until(() => expect(other.held()).toEqual({ 0: "serving", 1: "serving" }));
  expect(await other.count(lost)).toBe(1);
});

test("a partition is dropped only once another node serves it, and its files go with it", async () => {
  const cluster = newCluster(2);
  const [from, to] = await cluster.start("all", "none");
  await from.register();
  await pushAll(from);
  await from.post("/snapshot");
  await cluster.deleteRecords();

  await from.admin("POST /cluster/hold", { hold: "0" });
  await until(() => expect(to.status().nodes[0].partitions[1].state).toBe("leaving"));
  await pushAll(to);
  expect(from.held()).toEqual({ 0: "serving", 1: "leaving" });

  await to.admin("POST /cluster/hold", { hold: "1" });
  await until(() => expect(kindsOf(cluster, "n0")).toContain("partition.dropped"));
  expect([from.held(), to.held()]).toEqual([{ 0: "serving" }, { 1: "serving" }]);
  expect(filesIn(from.directory, ".snapshot")).toHaveLength(1);
  for (const node of [from, to]) expect(await countsOn(node)).toEqual([2]);
  expect(await from.admin("POST /cluster/hold", { hold: "2" })).toMatchObject({
    status: 400,
    code: "invalid_request",
  });
});

test("two nodes that are both told to give up a partition keep it, as does one that restarts without it", async () => {
  const cluster = newCluster(1);
  const nodes = await cluster.start("all", "all");
  await nodes[0].register();
  await pushAll(nodes[0]);
  await nodes[0].post("/snapshot");
  await cluster.deleteRecords();
  await Promise.all(nodes.map((node) => node.admin("POST /cluster/hold", { hold: "none" })));
  await new Promise((resolve) => setTimeout(resolve, 2500));
  const holder = nodes.find((node) => node.held()[0] === "leaving");
  expect(await countsOn(holder)).toEqual([1]);

  await Promise.all(nodes.map((node) => node.close()));
  const again = await cluster.add({ hold: "none", directory: holder.directory });
  expect(await countsOn(again)).toEqual([1]);
  expect(again.held()).toEqual({ 0: "leaving" });
});

test("an erasure reaches every replica, and then leaves their snapshots", async () => {
  const cluster = newCluster(2, { purgeDelayMs: 1 });
  const nodes = await cluster.start("all", "all");
  const filesWithIt = () =>
    nodes
      .flatMap(({ directory }) => filesIn(directory, ".snapshot"))
      .filter((path) => readFileSync(path).includes("forget-me"));
  await nodes[0].register();
  await nodes[0].push("forget-me");
  await nodes[0].post("/snapshot");
  expect(filesWithIt()).toHaveLength(2);

  expect(await nodes[1].post("/erase", { column: "user", value: "forget-me" })).toMatchObject({
    erased: 1,
    tables: { ByUser: 1 },
  });
  for (const node of nodes) expect(await node.count("forget-me")).toBe(0);
  await until(() => expect(filesWithIt()).toEqual([]));
  await until(async () => expect(await nodes[0].metrics()).toMatchObject({ freshet_erasure_pending: 0 }));
});

test("a snapshot is taken unasked, well within the topic's retention", async () => {
  const cluster = newCluster(1);
  await (await cluster.add()).close();
  await configure(cluster, "retention.ms", "4000");
  const node = await cluster.add();
  await node.register();
  await until(() => expect(filesIn(node.directory, ".snapshot")).toHaveLength(1));
});

test("a node refuses a directory or topics that are not its own", async () => {
  const cluster = newCluster(2);
  const node = await cluster.add();
  await expect(cluster.add({ directory: node.directory })).rejects.toThrow("in use by another Freshet");
  await expect(cluster.add({ partitionCount: 3 })).rejects.toThrow("has 2 partitions, not 3");
  await expect(cluster.add({ hold: "2" })).rejects.toThrow("partitions from 0 to 1");
  await node.close();
  await expect(newCluster(2).add({ directory: node.directory })).rejects.toThrow("another cluster");
  await expect(serve({ paths: dataPaths(node.directory) })).rejects.toThrow("the data of a cluster node");

  const directory = newDirectory();
  await (await serve({ paths: dataPaths(directory) })).close();
  await expect(cluster.add({ directory })).rejects.toThrow("the data of a single server");

  const handMade = newCluster(1);
  await withAdmin((admin) =>
    admin.createTopics({ topics: [`${handMade.name}.data`], partitions: 1, replicas: 1 }),
  );
  await expect(handMade.add()).rejects.toThrow("needs message.timestamp.type=LogAppendTime, not CreateTime");
});

test("partitions that an operator adds to the topic move no entity", async () => {
  const cluster = newCluster(2);
  const first = await cluster.add();
  await first.register();
  await pushAll(first);
  await first.post("/snapshot");
  await first.close();
  const topic = `${cluster.name}.data`;
  await withAdmin((admin) =>
    admin.createPartitions({ topics: [{ name: topic, count: 3, assignments: null }] }),
  );
  await until(async () => expect((await describeTopic(addresses(), topic)).partitions).toHaveLength(3));

  const again = await cluster.add({ directory: first.directory, partitionCount: undefined });
  expect(await countsOn(again)).toEqual([1]);
  expect(again.status().partition_count).toBe(2);
  await expect(cluster.add({ partitionCount: 3 })).rejects.toThrow("has 2 partitions, not 3");
});

test("a node reads a topic that the brokers compress", async () => {
  const cluster = newCluster(1);
  const node = await cluster.add();
  await node.register();
  for (const codec of ["gzip", "lz4", "snappy", "zstd"]) {
    await configure(cluster, "compression.type", codec);
    await node.post(
      "/push-batch/Sale",
      times(60_000, (index) => sale(USERS[index % USERS.length], { amount: index })),
    );
  }
  expect(await countsOn(await cluster.add())).toEqual([6000]);
});
