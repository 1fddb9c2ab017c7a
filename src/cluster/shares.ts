/** A run of requests is shared out among partitions, and each request's reply is made from theirs. */
import { Frame, frameEnd, viewOf } from "../codec/frame.js";
import { Sink } from "../codec/sink.js";
import { FreshetError } from "../core/errors.js";
import { errorIn, isErrorFrame } from "./errors.js";

/** One request of a run. Its frame lies from `start` to `end` in the run's bytes. */
export interface Request {
  opcode: number;
  start: number;
  end: number;
}

/** Where the replies to a run go, one for each request and in order. */
export interface Outbox {
  readonly sink: Sink;
  refuse(error: FreshetError, opcode: number): void;
}

/** The frames of a run that go to one partition, and then what came of them. */
export class Share {
  readonly partition: number;
  readonly sink: Sink;
  count = 0;
  failure: FreshetError | undefined = undefined;
  bytes!: Buffer;
  /** Where each reply starts in `bytes`, and where the last ends. */
  readonly starts: number[] = [];

  constructor(partition: number, capacity?: number) {
    this.sink = new Sink(capacity);
    this.partition = partition;
  }

  /** Notes the frame that has just been written to `sink`. */
  added(): Part {
    return new Part(this, this.count++);
  }

  add(bytes: Uint8Array, start?: number, end?: number): Part {
    this.sink.append(bytes, start, end);
    return this.added();
  }

  /** Its replies come after `skipped` others. */
  async receive(answer: Promise<{ bytes: Buffer; skipped?: number }>): Promise<void> {
    try {
      const { bytes, skipped = 0 } = await answer;
      const view = viewOf((this.bytes = bytes));
      let at = 0;
      for (let index = 0; index < skipped + this.count; index++, at = frameEnd(view, at))
        if (index >= skipped) this.starts.push(at);
      this.starts.push(at);
    } catch (error) {
      if (!(error instanceof FreshetError)) throw error;
      this.failure = error;
    }
  }
}

const REPLAY_MEMBER = ',"idempotent_replay":';
const [COMMA, TRUE_START] = Buffer.from(",t");

/** One frame of a share. */
export class Part {
  readonly share: Share;
  private readonly index: number;

  constructor(share: Share, index: number) {
    this.share = share;
    this.index = index;
  }

  get error(): FreshetError | undefined {
    const { failure, bytes, starts } = this.share;
    return failure ?? (isErrorFrame(bytes, starts[this.index]) ? errorIn(this.payload) : undefined);
  }

  /** Whether its reply is the ack of a duplicate. Every ack starts `{"ack_lsn":N,"idempotent_replay":`. */
  get isReplay(): boolean {
    const { bytes, starts } = this.share;
    let at = starts[this.index] + Frame.HeaderBytes;
    while (bytes[at] !== COMMA) at++;
    return bytes[at + REPLAY_MEMBER.length] === TRUE_START;
  }

  /** Of its reply. */
  get payload(): Buffer {
    const { bytes, starts } = this.share;
    return bytes.subarray(starts[this.index] + Frame.HeaderBytes, starts[this.index + 1]);
  }

  copyReply(sink: Sink): void {
    const { bytes, starts } = this.share;
    sink.append(bytes, starts[this.index], starts[this.index + 1]);
  }
}

export class Shares {
  private readonly byPartition = new Map<number, Share>();

  private readonly capacity: number;

  /** Each share starts with room for `capacity` bytes. */
  constructor(capacity = 1024) {
    this.capacity = capacity;
  }

  get all(): Share[] {
    return [...this.byPartition.values()];
  }

  bytesFor(partition: number): number {
    return this.byPartition.get(partition)?.sink.at ?? 0;
  }

  of(partition: number): Share {
    let share = this.byPartition.get(partition);
    if (share === undefined) this.byPartition.set(partition, (share = new Share(partition, this.capacity)));
    return share;
  }
}
