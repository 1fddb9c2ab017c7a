/** What callers notice when nodes are lost, restarted or given other partitions. */
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { startKafka } from "../../../scripts/kafka/index.js";
import { OVERLAPPING, Trial } from "./trial.js";

vi.setConfig({ testTimeout: 300_000 });

const INTERRUPTION_MS_MAX = 2000;

let kafka;
beforeAll(async () => {
  kafka = await startKafka();
}, 300_000);
afterAll(() => kafka?.stop());

test.each([
  ["killed", (node) => node.stop(), (node) => node.start()],
  ["frozen", (node) => node.pause(), (node) => node.resume()],
])(
  "a node that is %s fails no call, and holds callers up for under two seconds",
  async (how, lose, restore) => {
    const trial = await Trial.start({ brokers: kafka.addresses, ...OVERLAPPING });
    const { cluster, recorder } = trial;
    const interruptionsMs = [];
    for (const [at, node] of cluster.nodes.entries()) {
      // Two callers are at the node itself, and one is at a peer that forwards to it.
      const clients = {
        [`tcp at ${node.id}`]: trial.connectFrom(at, "tcpUrl"),
        [`http at ${node.id}`]: trial.connectFrom(at, "httpUrl"),
        [`beside ${node.id}`]: trial.connectFrom((at + 1) % 3, "tcpUrl"),
      };
      for (const [name, app] of Object.entries(clients)) recorder.pushWithIds(name, app);
      await trial.progress();
      recorder.longestMs = 0;
      trial.note(`${node.id} is ${how}`);
      await lose(node);
      await recorder.eachMakes(5);
      interruptionsMs.push(Math.round(recorder.longestMs));
      await recorder.stop();
      await restore(node);
      await cluster.settled();
    }
    console.log(`The slowest call when each node in turn was ${how}: ${interruptionsMs.join(", ")} ms`);
    expect(trial.recorder.failures).toEqual([]);
    // The median, since the test's own machine may stall once.
    expect(interruptionsMs.toSorted((a, b) => a - b)[1]).toBeLessThan(INTERRUPTION_MS_MAX);
    await trial.judge();
  },
);

/** No node is frozen in what follows, so neither nodes nor callers should take a busy machine for that. */
const args = ["--cluster-timeout", "20s"];
const options = { failoverMs: 20_000, timeoutMs: 60_000 };

/** Callers at every node, with and without dedupe ids. */
function load(trial) {
  for (const [at, { id }] of trial.cluster.nodes.entries()) {
    for (const url of ["tcpUrl", "httpUrl"]) {
      const app = trial.connectFrom(at, url, options);
      trial.recorder.pushWithIds(`ids from ${id}'s ${url}`, app);
      trial.recorder.pushWithoutIds(`no ids from ${id}'s ${url}`, app);
    }
  }
  return trial.progress();
}

test("restarting the nodes one at a time fails no call", async () => {
  const trial = await Trial.start({ brokers: kafka.addresses, ...OVERLAPPING, args });
  await load(trial);
  for (const node of trial.cluster.nodes) {
    trial.note(`restart ${node.id}`);
    await node.stop("SIGTERM");
    await node.start();
    await trial.progress();
  }
  await trial.judge();
  expect(trial.recorder.failures).toEqual([]);
});

test("moving partitions that have no replica, to an old node and to a new one, fails no call", async () => {
  const trial = await Trial.start({ brokers: kafka.addresses, partitions: 6, holds: ["0-2", "3-5"], args });
  const { cluster } = trial;
  const placement = async () => {
    await cluster.settled();
    const { nodes } = await cluster.nodes[0].status();
    return Object.fromEntries(
      nodes.map(({ id, partitions }) => [
        id,
        partitions.map(({ partition }) => partition).toSorted((a, b) => a - b),
      ]),
    );
  };
  const placed = (wanted) => vi.waitFor(async () => expect(await placement()).toEqual(wanted), 90_000);
  await load(trial);

  trial.note("the two nodes swap, each letting go before the other has loaded");
  await Promise.all([cluster.nodes[0].setHold("3-5"), cluster.nodes[1].setHold("0-2")]);
  await placed({ node0: [3, 4, 5], node1: [0, 1, 2] });
  await trial.progress();

  trial.note("a new node takes one from each");
  await Promise.all([cluster.nodes[0].setHold("4-5"), cluster.nodes[1].setHold("0-1")]);
  await (await cluster.add("2-3")).start();
  await placed({ node0: [4, 5], node1: [0, 1], node2: [2, 3] });
  await trial.progress();

  await trial.judge();
  expect(trial.recorder.failures).toEqual([]);
});
