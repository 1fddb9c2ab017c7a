/** Nodes in this process, on a real broker that each test file starts once. */
import { randomUUID } from "node:crypto";
import { Admin } from "@platformatic/kafka";
import { afterAll, beforeAll, expect } from "vitest";
import { startKafka } from "../../../scripts/kafka/index.js";
import { joinCluster } from "../../../src/cluster/node.js";
import { partitionOfKey } from "../../../src/cluster/partitioning.js";
import { dataPaths } from "../../../src/storage/directory.js";
import { event, feature, table } from "../../behaviour/build.js";
import { portOf, serve, until } from "../../server/wire.js";
import { newDirectory } from "../../storage/servers.js";

export const SALE = event(
  "Sale",
  { id: "str?", user: "str?", shop: "str", amount: "f64", big: "i64?" },
  { dedupe_key: "id" },
);
export const COUNT = { count: feature("count") };
export const BY_USER = table("ByUser", "Sale", ["user"], COUNT);
export const BY_SHOP = table("ByShop", "Sale", ["shop"], COUNT);
export const NODES = [SALE, BY_USER, BY_SHOP];

export const sale = (user, more = {}) => ({ user, shop: "s", amount: 1, ...more });

/** The first `count` keys that start with `prefix` and live in a partition. */
export function keysIn(partition, partitionCount, count = 1, prefix = "k") {
  const keys = [];
  for (let index = 0; keys.length < count; index++)
    if (partitionOfKey([prefix + index], partitionCount) === partition) keys.push(prefix + index);
  return keys;
}

function withShortcuts(server, headers) {
  async function post(path, body = {}) {
    const reply = await server.call(`POST ${path}`, body, headers);
    expect(reply.status, String(reply.raw)).toBe(200);
    return reply.body;
  }
  const status = () => server.commands.node.status();
  const own = () => status().nodes.find(({ id }) => id === status().node).partitions;
  return {
    ...server,
    post,
    status,
    /** The state of each partition that it holds. */
    held: () => Object.fromEntries(own().map(({ partition, state }) => [partition, state])),
    register: (nodes = NODES, more = {}) => post("/register", { nodes, ...more }),
    push: (user, more?) => post("/push/Sale", sale(user, more)),
    count: async (key, name = "ByUser") => (await post("/get", { table: name, key })).count ?? 0,
  };
}

export function useKafka(options = {}) {
  let kafka;
  beforeAll(async () => void (kafka = await startKafka(options)));
  afterAll(() => kafka?.stop());

  async function withAdmin(work) {
    const admin = new Admin({ clientId: "test", bootstrapBrokers: kafka.addresses });
    try {
      return await work(admin);
    } finally {
      await admin.close();
    }
  }

  /** A new cluster with no node yet. `shared` and a node's own settings hold both cluster and server options. */
  function newCluster(partitionCount, shared = {}, name = `t${randomUUID().slice(0, 8)}`) {
    const brokers = kafka.addresses.map((address) => ({ host: "127.0.0.1", port: portOf(address) }));
    const log = [];

    async function add(own = {}) {
      const { directory = newDirectory(), headers, ...settings } = { ...shared, ...own };
      const note = (fields) => log.push({ node: settings.nodeId, ...fields });
      const server = await serve({
        paths: dataPaths(directory),
        prepare: undefined,
        reporter: { info: note, warn: note, error: note },
        join: (server, address) =>
          joinCluster(
            { name, brokers, security: {}, partitionCount, drainMs: 0, ...settings },
            server,
            address,
          ),
        ...settings,
      });
      return { ...withShortcuts(server, headers), directory };
    }

    /** One node for each hold, once they all know of each other. */
    async function start(...holds) {
      const nodes = await Promise.all(holds.map((hold, index) => add({ hold, nodeId: `n${index}` })));
      await settled(nodes);
      return nodes;
    }

    /** Has Kafka delete every data record so far, as its retention would. */
    const deleteRecords = () =>
      withAdmin((admin) => {
        const partitions = Array.from({ length: partitionCount }, (_, partition) => ({
          partition,
          offset: -1n,
        }));
        return admin.deleteRecords({ topics: [{ name: `${name}.data`, partitions }] });
      });

    return { name, brokers, log, add, start, deleteRecords };
  }

  return { newCluster, withAdmin, addresses: () => kafka.addresses, broker: () => kafka.brokers[0] };
}

export const settled = (nodes) =>
  until(() => {
    for (const { nodes: known } of nodes.map((node) => node.status())) {
      expect(known).toHaveLength(nodes.length);
      expect(
        known.flatMap(({ partitions }) => partitions).filter(({ state }) => state !== "serving"),
      ).toEqual([]);
    }
  });
