/** A seeded source of choices (the mulberry32 generator), so that a seed repeats a whole test. */
export class Random {
  private state: number;

  constructor(seed: number) {
    this.state = Math.imul(seed + 1, 0x9e3779b1);
  }

  /** Uniform in [0, 1). */
  float(): number {
    this.state = (this.state + 0x6d2b79f5) | 0;
    let x = Math.imul(this.state ^ (this.state >>> 15), this.state | 1);
    x ^= x + Math.imul(x ^ (x >>> 7), x | 61);
    return ((x ^ (x >>> 14)) >>> 0) / 2 ** 32;
  }

  /** Uniform from `low` to `high`, both included. */
  int(low: number, high: number): number {
    return low + Math.floor(this.float() * (high - low + 1));
  }

  chance(probability: number): boolean {
    return this.float() < probability;
  }

  pick<T>(items: readonly T[]): T {
    return items[this.int(0, items.length - 1)];
  }

  /** Up to `count` different items, in random order. */
  sample<T>(items: readonly T[], count: number): T[] {
    const left = [...items];
    return times(Math.min(count, items.length), () => left.splice(this.int(0, left.length - 1), 1)[0]);
  }

  /** Runs one of the options, each with a chance in proportion to its weight. */
  weighted<T>(...options: [weight: number, make: () => T][]): T {
    let roll = this.float() * options.reduce((sum, [weight]) => sum + weight, 0);
    return options.find(([weight]) => (roll -= weight) < 0)![1]();
  }
}

export const times = <T>(count: number, make: (index: number) => T) =>
  Array.from({ length: count }, (_, i) => make(i));

/** The seeds of a property test. `FRESHET_TEST_RUNS=20` runs twenty times as many; `FRESHET_TEST_SEED` runs one. */
export function seeds(count: number): number[] {
  const { FRESHET_TEST_SEED, FRESHET_TEST_RUNS = "1" } = process.env;
  if (FRESHET_TEST_SEED) return [Number(FRESHET_TEST_SEED)];
  return times(Math.ceil(count * Number(FRESHET_TEST_RUNS)), (i) => i + 1);
}
