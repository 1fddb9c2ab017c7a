/** Raw clients for the server's tests, which need control of every byte. */
import { once } from "node:events";
import { connect } from "node:net";
import { connect as connectTls } from "node:tls";
import { onTestFinished, vi } from "vitest";
import { Opcode } from "../../src/codec/frame.js";
import { requestFrame } from "../../src/engine/command.js";
import { call } from "../../src/server/call.js";
import { startServer } from "../../src/server/server.js";
import { PAYER, PAYMENT } from "../storage/servers.js";

export const PIPELINE = { nodes: [PAYMENT, PAYER] };
export const payment = (user, more = {}) => ({ event: "Payment", data: { user, ...more } });
export const payer = (key) => ({ table: "Payer", key });
export const until = (check) => vi.waitFor(check, { interval: 5, timeout: 20_000 });

const bytesOf = (body) =>
  Buffer.from(typeof body === "string" || body instanceof Uint8Array ? body : JSON.stringify(body));

export const frame = (opcode, payload: unknown = "", format = 1) =>
  Buffer.from(requestFrame(opcode, bytesOf(payload), format));

/** `line` is a method and a path. */
export function request(line, body: unknown = "", headers = {}) {
  const bytes = bytesOf(body);
  const all = {
    Host: "localhost",
    "Content-Type": "application/json",
    "Content-Length": bytes.length,
    ...headers,
  };
  const lines = Object.entries(all).filter(([, value]) => value !== undefined);
  const head = lines.map(([name, value]) => `${name}: ${value}\r\n`).join("");
  return Buffer.concat([Buffer.from(`${line} HTTP/1.1\r\n${head}\r\n`), bytes]);
}

/** Each parser gives the reply at the start of `bytes` with its size, or undefined if it is not whole. */
export function parseFrame(bytes) {
  const size = bytes.length < 4 ? Infinity : 4 + bytes.readUInt32BE(0);
  if (bytes.length < size) return undefined;
  const raw = bytes.subarray(7, size);
  const body = bytes[6] === 1 ? JSON.parse(raw) : undefined;
  return { size, opcode: bytes.readUInt16BE(4), raw, body, code: body?.error?.code };
}

function parseResponse(bytes) {
  const headEnd = bytes.indexOf("\r\n\r\n");
  if (headEnd < 0) return undefined;
  const [line, ...fields] = bytes.toString("latin1", 0, headEnd).split("\r\n");
  const headers = Object.fromEntries(fields.map((field) => field.toLowerCase().split(": ")));
  let size = headEnd + 4 + Number(headers["content-length"] ?? 0);
  const parts = [bytes.subarray(headEnd + 4, size)];
  for (let length = headers["transfer-encoding"] ? 1 : 0; length > 0;) {
    const start = bytes.indexOf("\r\n", size) + 2;
    if (start < 2) return undefined;
    length = Number.parseInt(bytes.toString("latin1", size, start), 16);
    parts.push(bytes.subarray(start, start + length));
    size = start + length + 2;
  }
  if (bytes.length < size) return undefined;
  const raw = Buffer.concat(parts);
  const body = headers["content-type"] === "application/json" ? JSON.parse(raw) : undefined;
  return { size, status: Number(line.split(" ")[1]), headers, raw, body, code: body?.error?.code };
}

export function framesIn(bytes) {
  const first = parseFrame(bytes);
  return first === undefined ? [] : [first, ...framesIn(bytes.subarray(first.size))];
}

async function open(port, parse, ca) {
  const target = { host: "127.0.0.1", port, noDelay: true };
  const socket = ca ? connectTls({ ...target, ca, servername: "localhost" }) : connect(target);
  onTestFinished(() => void socket.destroy());
  await once(socket, ca ? "secureConnect" : "connect");
  const replies = [];
  let unread = Buffer.alloc(0);
  let wake = () => {};
  socket.on("data", (chunk) => {
    unread = Buffer.concat([unread, chunk]);
    for (let reply; (reply = parse(unread)); unread = unread.subarray(reply.size)) replies.push(reply);
    wake();
  });
  socket.on("error", () => {}).on("close", () => wake());
  const woken = () => new Promise<void>((resolve) => (wake = resolve));
  async function take(count) {
    while (replies.length < count && !socket.closed) await woken();
    return replies.splice(0, count);
  }
  const send = (...parts) => socket.write(Buffer.concat(parts.map(bytesOf)));
  return {
    socket,
    send,
    take,
    /** Every reply until the server closes. */
    rest: () => take(Infinity),
    async ask(bytes) {
      send(bytes);
      return (await take(1))[0];
    },
  };
}

/** Clients for a server at these ports. `call` and `admin` use a new connection each time. */
export function clientsOf({ httpPort, tcpPort, adminPort }, ca?) {
  const callAt = (port) => async (line, body?, headers?) => {
    const client = await open(port, parseResponse, ca);
    const reply = await client.ask(request(line, body, headers));
    client.socket.destroy();
    return reply;
  };
  const admin = callAt(adminPort);
  return {
    http: () => open(httpPort, parseResponse, ca),
    tcp: () => open(tcpPort, parseFrame, ca),
    call: callAt(httpPort),
    admin,
    /** Every sample, by its name and labels. */
    async metrics() {
      const lines = String((await admin("GET /metrics")).raw).split("\n");
      const samples = lines.filter((line) => /^\w/.test(line)).map((line) => /^(.*) (\S+)$/.exec(line));
      return Object.fromEntries(samples.map(([, name, value]) => [name, Number(value)]));
    },
  };
}

export const portOf = (address) => Number(address.split(":").at(-1));

/** A server in this process, with `PIPELINE` registered. It stores nothing unless given `paths`. */
export async function serve(options = {}) {
  const any = { host: "127.0.0.1", port: 0 };
  const server = await startServer({
    http: any,
    tcp: any,
    admin: any,
    prepare: (commands) => call(commands, Opcode.Register, PIPELINE),
    ...options,
  });
  onTestFinished(() => server.close());
  const [httpPort, tcpPort, adminPort] = [server.httpAddress, server.tcpAddress, server.adminAddress].map(
    portOf,
  );
  const ports = { httpPort, tcpPort, adminPort };
  return { ...server, ...ports, ...clientsOf(ports, options.tls?.cert) };
}
