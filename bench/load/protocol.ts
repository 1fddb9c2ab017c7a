/** Requests as bytes, and the least work that finds the end of a reply and notices a failure. */
import { Packr } from "msgpackr";
import { Format, Frame, Opcode } from "../../src/codec/frame.js";

export interface Protocol {
  port: "tcpPort" | "httpPort";
  /** Where the reply at `start` ends, which is past `end` while it is incomplete. Throws on a failure. */
  replyEnd(this: void, bytes: Buffer, start: number, end: number): number;
}

// Enum members are looked up at run time under jiti, so the loop over replies reads them from here.
const HEADER_BYTES = Frame.HeaderBytes;
const LENGTH_BYTES = Frame.LengthBytes;
const OPCODE_AT = Frame.OpcodeAt;
const ERROR_OPCODE_BYTE = Opcode.Error >> 8;

/** Frames, of which one with less than `payloadBytesMin` is a failure: it took less work than was meant. */
export const framed = (payloadBytesMin: number): Protocol => ({
  port: "tcpPort",
  replyEnd(bytes, start, end) {
    if (end - start < HEADER_BYTES) return end + 1;
    const next = start + LENGTH_BYTES + bytes.readInt32BE(start);
    const payload = start + HEADER_BYTES;
    if (next <= end && (bytes[start + OPCODE_AT] === ERROR_OPCODE_BYTE || next - payload < payloadBytesMin)) {
      throw new Error(`a request failed: ${bytes.toString("utf8", payload, next)}`);
    }
    return next;
  },
});

/** The row of an entity that does not exist. */
const EMPTY_ROW = "{}";

export const tcp = framed(EMPTY_ROW.length + 1);

const HEAD_BYTES_MAX = 256;

export const http: Protocol = {
  port: "httpPort",
  replyEnd(bytes, start, end) {
    const head = bytes.toString("latin1", start, Math.min(end, start + HEAD_BYTES_MAX));
    const headEnd = head.indexOf("\r\n\r\n");
    if (headEnd < 0 && head.length < HEAD_BYTES_MAX) return end + 1;
    const length = Number(/content-length: (\d+)/i.exec(head)?.[1]);
    if (headEnd < 0 || !(length > EMPTY_ROW.length) || !head.startsWith("HTTP/1.1 200")) {
      throw new Error(`a request failed: ${bytes.toString("utf8", start, end)}`);
    }
    return start + headEnd + 4 + length;
  },
};

/** JSON as Python's `json.dumps` spaces it, which is what beava's client sends. */
export function pythonJson(value: unknown): string {
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  if (Array.isArray(value)) return `[${value.map(pythonJson).join(", ")}]`;
  let members = "";
  for (const name in value) {
    members += `${members && ", "}"${name}": ${pythonJson(value[name as keyof object])}`;
  }
  return `{${members}}`;
}

const packr = new Packr({ useRecords: false, variableMapSize: true });

export function rawFrame(opcode: number, format: number, payload: Uint8Array): Buffer {
  const bytes = Buffer.allocUnsafe(HEADER_BYTES + payload.length);
  bytes.writeUInt32BE(bytes.length - LENGTH_BYTES);
  bytes.writeUInt16BE(opcode, OPCODE_AT);
  bytes[Frame.FormatAt] = format;
  bytes.set(payload, HEADER_BYTES);
  return bytes;
}

export function frame(opcode: number, format: Format, body: unknown): Buffer {
  return rawFrame(opcode, format, format === Format.Json ? Buffer.from(pythonJson(body)) : packr.pack(body));
}

export function httpPost(path: string, body: unknown): Buffer {
  const text = pythonJson(body);
  const headers = `Host: 127.0.0.1\r\nContent-Type: application/json\r\nContent-Length: ${Buffer.byteLength(text)}`;
  return Buffer.from(`POST ${path} HTTP/1.1\r\n${headers}\r\n\r\n${text}`);
}
