import { setImmediate as nextTurn } from "node:timers/promises";

const SLICE_MS = 1;

/** Cuts long work into slices, with requests served between them. */
export class Pacer {
  private deadline = performance.now() + SLICE_MS;

  get isDue(): boolean {
    return performance.now() >= this.deadline;
  }

  async rest(): Promise<void> {
    await nextTurn();
    this.deadline = performance.now() + SLICE_MS;
  }
}
