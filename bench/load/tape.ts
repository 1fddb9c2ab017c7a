import type { Protocol } from "./protocol.js";

const REQUESTS_PER_PIECE = 4096;

/**
 * Requests encoded ahead of time, end to end, so that sending any run of them is one write.
 * The first `intro` are played once; the rest repeat for as long as the load lasts.
 */
export class Tape {
  readonly length: number;
  private readonly bytes: Buffer;
  private readonly offsets: Uint32Array;

  constructor(
    readonly protocol: Protocol,
    requests: Iterable<Buffer>,
    readonly intro = 0,
  ) {
    const offsets = [0];
    const pieces: Buffer[] = [];
    const pending: Buffer[] = [];
    for (const request of requests) {
      offsets.push(offsets.at(-1)! + request.length);
      if (pending.push(request) === REQUESTS_PER_PIECE) pieces.push(Buffer.concat(pending.splice(0)));
    }
    this.bytes = Buffer.concat([...pieces, ...pending]);
    this.offsets = Uint32Array.from(offsets);
    this.length = offsets.length - 1;
  }

  /** Which request comes after `sent` have been played. */
  positionAfter(sent: number): number {
    return sent < this.intro ? sent : this.intro + ((sent - this.intro) % (this.length - this.intro));
  }

  /** How often the request at `position` is among the first `sent` played. */
  timesPlayed(position: number, sent: number): number {
    if (sent <= position) return 0;
    return position < this.intro ? 1 : Math.ceil((sent - position) / (this.length - this.intro));
  }

  slice(position: number, count: number): Buffer {
    return this.bytes.subarray(this.offsets[position], this.offsets[position + count]);
  }
}
