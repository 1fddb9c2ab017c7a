import { expect, test } from "vitest";
import { Opcode } from "../../src/codec/frame.js";
import { dataPaths } from "../../src/storage/directory.js";
import { newDirectory } from "../storage/servers.js";
import { frame, payer, payment, serve } from "./wire.js";

test("the metrics count what happened", async () => {
  const server = await serve({ paths: dataPaths(newDirectory()), memoryBytesMax: 1e9 });
  const client = await server.tcp();
  for (const user of ["a", "b", "b"]) await client.ask(frame(Opcode.Push, payment(user, { id: user })));
  await client.ask(frame(Opcode.Get, payer("a")));
  await server.call("POST /push-batch/Payment", [{ user: "a" }, { user: "c" }]);
  await server.call("POST /push", payment(7));
  await server.call("GET /push");
  await server.call("POST /snapshot");
  const metrics = await server.metrics();
  expect(metrics).toMatchObject({
    beava_registry_version: 1,
    beava_node_count: 2,
    beava_entity_count_resident: 3,
    freshet_events_total: 4,
    freshet_memory_limit_bytes: 1e9,
    'freshet_table_entities{table="Payer"}': 3,
    'freshet_dedupe_ids{event="Payment"}': 2,
    'freshet_connections{listener="tcp"}': 1,
    'freshet_refusals_total{code="invalid_event"}': 1,
    'freshet_refusals_total{code="method_not_allowed"}': 1,
    'freshet_request_seconds_count{kind="read"}': 1,
    // The registration, three pushes, the batch and the snapshot.
    'freshet_request_seconds_count{kind="write"}': 6,
  });
  expect(metrics.freshet_log_tail_bytes).toBeLessThan(metrics.freshet_log_bytes_total / 10);
  const positive = [
    'freshet_table_bytes{table="Payer"}',
    "freshet_log_sync_seconds_sum",
    "beava_snapshot_last_bytes",
  ];
  for (const name of positive) expect(metrics[name], name).toBeGreaterThan(0);
});
