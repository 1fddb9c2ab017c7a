import { beginFrame, endFrame, Format, frameEnd, Opcode, viewOf } from "../codec/frame.js";
import { Sink } from "../codec/sink.js";
import { encodeJson } from "../codec/tree.js";
import type { FreshetError } from "../core/errors.js";
import { errorBody } from "./errors.js";

const NO_BYTES = Buffer.alloc(0);

/** The replies to one run of requests. */
export class Replies {
  /** Reply frames, one for each request. */
  bytes: Buffer = NO_BYTES;
  /** Where the requests that are still unanswered start. */
  consumed = 0;
  /** Whether a frame's length was unusable, after which nothing can be read. */
  isBroken = false;
  /** The latest request's error. */
  error: FreshetError | undefined = undefined;
  /** What the replies wait for in place of the log. A request that sets it has its run to itself. */
  awaited: Promise<void> | undefined = undefined;
  /** Whether `bytes` and `error` are set only once `awaited` settles, as on a cluster node. */
  isDeferred = false;
  /** Whether the connection's next requests must wait until these replies are released. */
  holdsBack = false;
  /** Whether the latest push was a duplicate. */
  isReplay = false;
  needsSync = false;
  readCount = 0;
  writeCount = 0;
  readonly startedAt = performance.now();
  /** Start and end of each stretch of replies to writes. */
  private readonly writes: number[] = [];

  noteWrite(start: number, end: number, count = 1): void {
    const { writes } = this;
    if (this.writeCount > 0 && writes[writes.length - 1] === start) writes[writes.length - 1] = end;
    else writes.push(start, end);
    this.writeCount += count;
  }

  /** Turns each reply to a write into an error. */
  disown(error: FreshetError): void {
    const { bytes, writes } = this;
    const view = viewOf(bytes);
    const body = encodeJson(errorBody((this.error = error), { status: error.status }));
    const sink = new Sink(bytes.length);
    for (let index = 0; index < writes.length; index += 2) {
      sink.append(bytes, writes[index - 1] ?? 0, writes[index]);
      for (let at = writes[index]; at < writes[index + 1]; at = frameEnd(view, at)) {
        const frame = beginFrame(sink, Opcode.Error, Format.Json);
        sink.append(body);
        endFrame(sink, frame);
      }
    }
    sink.append(bytes, writes.at(-1));
    this.bytes = Buffer.from(sink.written());
  }
}
