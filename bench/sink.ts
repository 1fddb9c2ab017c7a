/**
 * A process that answers every frame with a fixed ack and does nothing else. It reads as Freshet does. On
 * its second port it first appends the bytes to a file and syncs them, as many as arrived during the last sync.
 */
import { once } from "node:events";
import { constants } from "node:fs";
import { open } from "node:fs/promises";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { Format, Opcode } from "../src/codec/frame.js";
import { withBorrowedReads } from "../src/server/borrowed-reads.js";
import { frame, tcp } from "./load/protocol.js";

const ACK = frame(Opcode.Push, Format.Json, { ack_lsn: 1e9, idempotent_replay: false, registry_version: 1 });
/** More acks than one read of 64 KiB has frames. */
const ACKS = Buffer.alloc(ACK.length * 8192, ACK);
/** More than the load ever leaves unanswered. */
const BLOCK_BYTES = 64 << 20;
const INPUT_BYTES = 1 << 20;

const newBlock = () => ({
  bytes: Buffer.allocUnsafeSlow(BLOCK_BYTES),
  length: 0,
  acks: [] as (() => void)[],
});
const log = await open(
  process.argv[2],
  constants.O_WRONLY | constants.O_CREAT | constants.O_APPEND | constants.O_DSYNC,
);
let [filling, leaving] = [newBlock(), newBlock()];
let isSyncing = false;

async function commit(): Promise<void> {
  isSyncing = true;
  while (filling.length > 0) {
    [filling, leaving] = [leaving, filling];
    await log.write(leaving.bytes, 0, leaving.length);
    leaving.length = 0;
    for (const acknowledge of leaving.acks.splice(0)) acknowledge();
  }
  isSyncing = false;
}

function serve(accepted: Socket, logs: boolean): void {
  const input = Buffer.allocUnsafeSlow(INPUT_BYTES);
  let held = 0;
  const { replyEnd: frameEnd } = tcp;
  function receive(chunk: Buffer): void {
    const end = held + chunk.copy(input, held);
    let [start, count] = [0, 0];
    for (let next; (next = frameEnd(input, start, end)) <= end; start = next) count++;
    held = input.copy(input, 0, start, end);
    const acknowledge = () => socket.write(ACKS.subarray(0, count * ACK.length));
    if (!logs) return void acknowledge();
    filling.length += chunk.copy(filling.bytes, filling.length);
    filling.acks.push(acknowledge);
    if (!isSyncing) void commit();
  }
  const socket = withBorrowedReads(accepted, receive, () => true);
  socket.on("error", () => socket.destroy()).on("end", () => socket.destroy());
}

async function listen(logs: boolean): Promise<number> {
  const server = createServer({ noDelay: true, pauseOnConnect: true }, (socket) => serve(socket, logs));
  await once(server.listen(0, "127.0.0.1"), "listening");
  return (server.address() as AddressInfo).port;
}

process.send!({ acking: await listen(false), logging: await listen(true) });
process.once("disconnect", () => process.exit());
