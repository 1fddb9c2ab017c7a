/**
 * A process that answers every frame with a fixed ack and does nothing else. Given a file, it first
 * appends the bytes and syncs them, as many as arrived during the last sync.
 */
import { open } from "node:fs/promises";
import { type AddressInfo, createServer } from "node:net";
import { Format, Opcode } from "../src/codec/frame.js";
import { frame, tcp } from "./load/protocol.js";

const ACK = frame(Opcode.Push, Format.Json, { ack_lsn: 1e9, idempotent_replay: false, registry_version: 1 });
/** More acks than one read of 64 KiB has frames. */
const ACKS = Buffer.alloc(ACK.length * 8192, ACK);

const log = process.argv[2] ? await open(process.argv[2], "a") : undefined;
const unsynced: { bytes: Buffer; acknowledge(): void }[] = [];
let syncing = false;

async function commit(file: NonNullable<typeof log>): Promise<void> {
  syncing = true;
  while (unsynced.length > 0) {
    const group = unsynced.splice(0);
    await file.writev(group.map((read) => read.bytes));
    await file.datasync();
    for (const read of group) read.acknowledge();
  }
  syncing = false;
}

const server = createServer({ noDelay: true }, (socket) => {
  let held: Buffer = Buffer.alloc(0);
  socket.on("error", () => socket.destroy());
  socket.on("data", (bytes) => {
    const input = Buffer.concat([held, bytes]);
    let [start, count] = [0, 0];
    for (let next; (next = tcp.replyEnd(input, start, input.length)) <= input.length; start = next) count++;
    held = input.subarray(start);
    const acknowledge = () => socket.write(ACKS.subarray(0, count * ACK.length));
    if (!log) acknowledge();
    else if (unsynced.push({ bytes, acknowledge }) && !syncing) void commit(log);
  });
});
server.listen(0, "127.0.0.1", () => process.send!((server.address() as AddressInfo).port));
process.once("disconnect", () => process.exit());
