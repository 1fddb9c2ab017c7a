/** Raw requests that can be sent to either server, and their replies in a form that can be compared. */
import { once } from "node:events";
import { request } from "node:http";
import { connect } from "node:net";
import { buffer } from "node:stream/consumers";
import { unpack } from "msgpackr";
import { frame } from "../../bench/load/protocol.js";
import type { RunningServer } from "../../scripts/servers.js";
import { Format, Frame } from "../../src/codec/frame.js";

export type Reply = Record<string, unknown> & { failed: boolean; body: unknown };
export type Request = (server: RunningServer) => Promise<Reply>;

/** Python tells `3.0` from `3`, so the comparison must. */
export const float = (value: number) => ({ float: value });

export const parseTyped = (text: string) =>
  JSON.parse(text, (_key, value, { source }) => {
    if (typeof value !== "number") return value;
    if (/[.e]/i.test(source)) return float(value);
    return Number.isSafeInteger(value) ? value : BigInt(source);
  });

const COMPARED_HEADERS = ["content-type", "x-beava-idempotent-replay"];

async function exchange(url: string, method: string, body: unknown, type: string | null): Promise<Reply> {
  const outgoing = request(url, { method, agent: false, headers: type ? { "content-type": type } : {} });
  outgoing.end(typeof body === "object" ? JSON.stringify(body) : body);
  const [response] = await once(outgoing, "response");
  const text = (await buffer(response)).toString();
  return {
    failed: response.statusCode !== 200,
    status: response.statusCode,
    headers: Object.fromEntries(COMPARED_HEADERS.map((name) => [name, response.headers[name]])),
    body: text && response.headers["content-type"] === "application/json" ? parseTyped(text) : text,
  };
}

/** A body that is a string is sent as it stands. */
export const http =
  (method: string, path: string, body?: unknown, type: string | null = "application/json"): Request =>
  (server) =>
    exchange(server.httpUrl + path, method, body, type);

export const admin =
  (method: string, path: string): Request =>
  (server) =>
    exchange(server.adminUrl + path, method, undefined, null);

export const post = (path: string, body?: unknown) => http("POST", path, body);
export const register = (nodes: unknown[], flags = {}) => post("/register", { nodes, ...flags });
export const push = (event: string, fields: unknown) => post(`/push/${event}`, fields);
export const get = (table: string, key: unknown, features?: unknown) =>
  post("/get", { table, key, features });

/** Sends frames in one write, on a connection of their own, and collects a reply to each. */
export async function sendFrames(server: RunningServer, frames: Buffer[]) {
  const socket = connect(server.tcpPort, "127.0.0.1");
  socket.write(Buffer.concat(frames));
  const replies = [];
  let held = Buffer.alloc(0);
  for await (const bytes of socket) {
    held = Buffer.concat([held, bytes]);
    while (held.length >= Frame.HeaderBytes && held.length >= Frame.LengthBytes + held.readUInt32BE()) {
      const end = Frame.LengthBytes + held.readUInt32BE();
      const payload = held.subarray(Frame.HeaderBytes, end);
      replies.push({ opcode: held.readUInt16BE(Frame.OpcodeAt), format: held[Frame.FormatAt], payload });
      held = held.subarray(end);
    }
    if (replies.length >= frames.length) break;
  }
  return replies;
}

/** The last reply, with the opcodes of all of them. With none, the server closed the connection. */
export const frames =
  (...sent: Buffer[]): Request =>
  async (server) => {
    const replies = await sendFrames(server, sent);
    if (replies.length === 0) return { failed: true, closed: true, body: undefined };
    const { opcode, format, payload } = replies.at(-1)!;
    const body = format === Format.Json ? parseTyped(payload.toString()) : unpack(payload);
    return { failed: opcode === 0xffff, opcodes: replies.map((reply) => reply.opcode), format, body };
  };

export const tcp = (opcode: number, body: unknown, format = Format.Json) =>
  frames(frame(opcode, format, body));
