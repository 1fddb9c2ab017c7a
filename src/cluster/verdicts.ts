const BYTES_MAX = 64 << 20;
/** Roughly what an entry takes beside its replies. */
const ENTRY_BYTES = 256;

/** The replies to the records that this node has lately applied, for the nodes that wrote them to ask for. */
export class Verdicts {
  /** Oldest first. */
  private readonly entries = new Map<string, { replies: Buffer; keptAt: number }>();
  private readonly lifeMs: number;
  private bytes = 0;

  constructor(lifeMs: number) {
    this.lifeMs = lifeMs;
  }

  keep(record: string, replies: Buffer): void {
    if (this.entries.has(record)) return;
    this.entries.set(record, { replies, keptAt: performance.now() });
    if ((this.bytes += ENTRY_BYTES + replies.length) > BYTES_MAX) this.forgetOld();
  }

  of(record: string): Buffer | undefined {
    return this.entries.get(record)?.replies;
  }

  forgetOld(): void {
    const oldest = performance.now() - this.lifeMs;
    for (const [record, { replies, keptAt }] of this.entries) {
      // Going well below the bound keeps this from running for every record.
      if (keptAt > oldest && this.bytes <= 0.9 * BYTES_MAX) return;
      this.entries.delete(record);
      this.bytes -= ENTRY_BYTES + replies.length;
    }
  }
}
