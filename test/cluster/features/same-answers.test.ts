/** The same requests go to a single server and to a cluster, and the replies must be the same bytes. */
import { pack } from "msgpackr";
import { describe, expect, test } from "vitest";
import { Opcode } from "../../../src/codec/frame.js";
import { event, feature, table } from "../../behaviour/build.js";
import { Random, times } from "../../model/index.js";
import { frame, request, serve } from "../../server/wire.js";
import { COUNT, SALE, useKafka } from "./nodes.js";

const { newCluster } = useKafka();

const of = (op, field, more = {}) => feature(op, { field, ...more });
const CLICK = event("Click", { user: "str", page: "i64" });
const PIPELINE = [
  SALE,
  CLICK,
  event("Unused", { n: "i64" }),
  table("ByUser", "Sale", ["user"], {
    ...COUNT,
    spent: of("sum", "amount", { window: "1d" }),
    recent: of("last_n", "shop", { n: 3 }),
    big: of("last", "big"),
  }),
  table("ByShop", "Sale", ["shop"], { sales: feature("count"), buyers: of("n_unique", "user") }),
  table("ByPair", "Sale", ["user", "shop"], { visits: feature("count") }),
  table("Large", "Sale", ["shop"], { large: feature("count") }, [{ op: "filter", expr: "amount > 50" }]),
  table("All", "Sale", [], { total: of("sum", "amount"), first_user: of("first", "user") }),
  table("ByPage", "Click", ["page"], { clicks: feature("count"), last_user: of("last", "user") }),
];
const TABLES = ["ByUser", "ByShop", "ByPair", "Large", "All"];

function script(seed) {
  const random = new Random(seed);
  const pick = (list) => list[random.int(0, list.length - 1)];
  const user = () => `u${random.int(0, 11)}`;
  const shop = () => `s${random.int(0, 5)}`;
  const sent = [];
  /** Now and then a retry of an earlier sale. */
  function sale() {
    if (sent.length > 0 && random.int(0, 4) === 0) return pick(sent);
    const id = pick([null, `id${sent.length}`]);
    const fields = { id, user: pick([user(), user(), null]), shop: shop(), amount: random.int(0, 100) };
    sent.push(fields);
    return fields;
  }
  const click = () => ({ user: user(), page: random.int(0, 20) });
  const read = () =>
    pick([
      { table: "ByUser", key: user() },
      { table: "ByUser", key: "nobody", fill: true },
      { table: "ByShop", key: shop(), features: ["buyers"] },
      { table: "ByPair", key: [user(), shop()] },
      { key: `${user()}|${shop()}`, table: "ByPair" },
      { table: "ByPage", key: random.int(0, 20) },
      { table: "Large", key: shop() },
      { table: "All", key: "" },
      { table: "ByPair", key: "one part" },
      { table: "Missing", key: "x" },
    ]);
  const makers = [
    () => [Opcode.Push, { event: "Sale", body: sale() }],
    () => [Opcode.PushSync, { body: sale(), event: "Sale" }],
    () => [Opcode.Push, { event: "Click", body: click() }],
    () => [Opcode.Push, { event: "Unused", body: { n: 1 } }],
    () => [
      Opcode.Push,
      {
        event: "Sale",
        body: sale(),
        get: TABLES,
        read: pick(["before", "after"]),
        fill: pick([true, false]),
      },
    ],
    () => [Opcode.PushBatch, { event: "Sale", bodies: times(random.int(0, 12), sale) }],
    () => [Opcode.PushBatch, { bodies: times(random.int(0, 30), click), event: "Click" }],
    () => [Opcode.Get, read()],
    () => [Opcode.BatchGet, { requests: times(random.int(0, 15), read), fill: pick([true, false]) }],
    () => [Opcode.GetKeys, { feature: "spent", keys: times(6, user) }],
    () => [
      Opcode.GetKeysFeatures,
      { features: ["visits", "sales", "count"], keys: [user(), shop(), `${user()}|${shop()}`, user()] },
    ],
    () =>
      pick([
        [Opcode.Erase, { column: "user", value: user() }],
        [Opcode.Erase, { column: "nothing", value: 1 }],
        [Opcode.Push, { event: "Nothing", body: {} }],
        [Opcode.Push, { event: "Sale", body: { shop: "s0", amount: "much" } }],
        [Opcode.Push, { event: "Sale", body: { shop: "s0", amount: 1 }, get: ["ByPage"] }],
        [Opcode.PushBatch, { event: "Click", bodies: [click(), click(), { user: "u1" }] }],
        [Opcode.BatchGet, { requests: [read(), read(), { table: "ByUser", key: "u1", features: ["none"] }] }],
        [Opcode.Pipeline, {}],
        [0x7777, {}],
      ]),
  ];
  return times(600, () => {
    const [opcode, payload] = pick(makers)();
    return random.int(0, 1) === 0 ? frame(opcode, payload) : frame(opcode, pack(payload), 2);
  });
}

describe.each([
  { layout: "one partition, held by the node", partitions: 1, holds: ["all", "all"] },
  { layout: "one partition, held by a peer", partitions: 1, holds: ["none", "all"] },
  { layout: "five partitions on three nodes", partitions: 5, holds: ["0-1", "1-3", "4"] },
])("$layout", ({ partitions, holds }) => {
  // With many partitions, each numbers its own commands.
  const textOf = ({ raw }) => raw.toString("latin1").replace(partitions > 1 ? /"ack_lsn":\d+/ : "", "");

  async function startBoth() {
    const [node] = await newCluster(partitions, { testMode: true }).start(...holds);
    return [await serve({ prepare: undefined, testMode: true }), node];
  }

  test("a pipelined stream of every command gets a single server's replies", async () => {
    const register = (nodes, more = {}) => frame(Opcode.Register, { nodes, ...more });
    const frames = [
      register(PIPELINE),
      ...script(1),
      register(PIPELINE),
      register(PIPELINE.slice(0, 4)),
      register([table("Late", "Click", ["user"], COUNT)], { partial: true, dry_run: true }),
      register([table("ByShop", "Sale", ["shop", "user"], { sales: feature("count") })], {
        partial: true,
        force: true,
      }),
      frame(Opcode.Register, "{not JSON"),
      frame(Opcode.Get, { table: "ByShop", key: "s1|u1", fill: true }),
      frame(Opcode.Reset, {}),
      frame(Opcode.Get, { table: "ByUser", key: "u1" }),
      register(PIPELINE),
      ...script(2),
    ];
    const [alone, clustered] = await Promise.all(
      (await startBoth()).map(async (server) => {
        const client = await server.tcp();
        client.send(...frames);
        return (await client.take(frames.length)).map((reply) => `${reply.opcode} ${textOf(reply)}`);
      }),
    );
    expect(alone.filter((text) => text.includes('"idempotent_replay":true')).length).toBeGreaterThan(5);
    expect(clustered).toEqual(alone);
  });

  test("pipelined HTTP requests get a single server's statuses, bodies and replay header", async () => {
    const big = '{"id":"a","user":"u1","shop":"s1","amount":5,"big":9007199254740993}';
    const requests = [
      request("POST /register", { nodes: PIPELINE }),
      request("POST /push/Sale", big),
      request("POST /push-sync/Sale", big),
      request("POST /push", `{"event":"Sale","data":${big},"get":["ByUser","All","ByShop"]}`),
      request(
        "POST /push-batch/Click",
        times(20, (page) => JSON.stringify({ user: "u1", page }, null, 1)).join("\n"),
      ),
      request(
        "POST /push-batch/Click",
        times(20, (page) => ({ user: "u2", page })),
      ),
      request("POST /push-batch/Click", '{"user":"u1","page":1}\n{"user":'),
      request("POST /push", '{"event":"Click","data":{"user":}}'),
      request("POST /batch_get", {
        requests: [
          ...times(20, (key) => ({ table: "ByPage", entity_id: key })),
          { table: "ByUser", key: "u1" },
        ],
      }),
      ...["spent/u1", "ByUser/u1", "ByPair/u1|s1", "ByUser/nobody", "nothing/u1"].map((path) =>
        request(`GET /get/${path}`),
      ),
      request("POST /get", "{"),
      request("POST /erase", { column: "shop", value: "s1" }),
      request("POST /get", { table: "ByPair", key: ["u1", "s1"] }),
      request("POST /ping"),
    ];
    const [alone, clustered] = await Promise.all(
      (await startBoth()).map(async (server) => {
        const client = await server.http();
        client.send(...requests);
        const replies = await client.take(requests.length);
        return replies.map((reply) => [
          reply.status,
          reply.headers["x-beava-idempotent-replay"],
          textOf(reply),
        ]);
      }),
    );
    expect(clustered).toEqual(alone);
  });
});
