import { setImmediate as nextTurn } from "node:timers/promises";

/** Cuts long work into slices, with requests served between them. */
export class Pacer {
  sliceMs = 1;
  private startedAt = performance.now();

  get isDue(): boolean {
    return performance.now() >= this.startedAt + this.sliceMs;
  }

  async rest(): Promise<void> {
    await nextTurn();
    this.startedAt = performance.now();
  }
}

const CHECK_INTERVAL_MS = 500;
/** Slices grow up to this to do several times the work that arrives, and beyond it only to gain at all. */
const SHORT_SLICE_MS = 4;
const SLICE_MS_MAX = 256;

/** The work to be done for each unit that arrives, or else the slices are doubled from this length. */
const gainWanted = (sliceMs: number): number => (sliceMs < SHORT_SLICE_MS ? 8 : 1.5);

/** A pacer for work that keeps arriving. Its slices are as short as still lets it gain, so that it ends. */
export class ChasingPacer extends Pacer {
  private checkedAt = performance.now();
  private done = 0;
  private total: number;

  constructor(total: number) {
    super();
    this.total = total;
  }

  note(done: number, total: number): void {
    if (performance.now() < this.checkedAt + CHECK_INTERVAL_MS) return;
    const [gained, arrived] = [done - this.done, total - this.total];
    if (gained < gainWanted(this.sliceMs) * arrived) this.sliceMs = Math.min(2 * this.sliceMs, SLICE_MS_MAX);
    else if (gained > 2 * gainWanted(this.sliceMs / 2) * arrived)
      this.sliceMs = Math.max(this.sliceMs / 2, 1);
    this.checkedAt = performance.now();
    this.done = done;
    this.total = total;
  }
}
