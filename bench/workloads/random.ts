/** Seeded draws, so that every run of a workload sends the same bytes. */
export class Random {
  constructor(private state = 1) {}

  /** Uniform in [0, 1): a Weyl sequence through MurmurHash3's finaliser. */
  fraction(): number {
    let bits = (this.state = (this.state + 0x9e3779b9) | 0);
    bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  }

  below(limit: number): number {
    return Math.floor(this.fraction() * limit);
  }

  chance(probability: number): boolean {
    return this.fraction() < probability;
  }

  /** One of `items`, the earlier ones more often. */
  skewed<T>(items: readonly T[]): T {
    const draw = this.fraction();
    return items[Math.floor(draw * draw * draw * items.length)];
  }

  /** A price from 1 to 1,000, mostly small. It is never whole, so every encoding keeps it a float. */
  price(): number {
    return (Math.floor(1000 ** this.fraction()) * 100 + 1 + this.below(99)) / 100;
  }

  shuffle<T>(items: T[]): T[] {
    for (let i = items.length - 1; i > 0; i--) {
      const j = this.below(i + 1);
      [items[i], items[j]] = [items[j], items[i]];
    }
    return items;
  }
}

/** Which entity, of `count`, each event goes to. */
export interface Keys {
  name: string;
  count: number;
  source(random: Random): (index: number) => number;
}

const counted = (count: number) => count.toLocaleString("en-US");

/** Entity `k` gets a share in proportion to `1 / (k + 1)`, after one event for each so that all exist. */
export const zipfKeys = (count: number): Keys => ({
  name: `${counted(count)} Zipf keys`,
  count,
  source(random) {
    let total = 0;
    const cumulative = Float64Array.from({ length: count }, (_, k) => (total += 1 / (k + 1)));
    const everyKey = uniformKeys(count).source(random);
    return (index) => {
      if (index < count) return everyKey(index);
      const target = random.fraction() * total;
      let [low, high] = [0, count - 1];
      while (low < high) {
        const middle = (low + high) >> 1;
        if (cumulative[middle] < target) low = middle + 1;
        else high = middle;
      }
      return low;
    };
  },
});

/** Each round visits every entity in a new order, so no later round follows their order in memory. */
export const uniformKeys = (count: number): Keys => ({
  name: `${counted(count)} uniform keys`,
  count,
  source(random) {
    const order = Array.from({ length: count }, (_, k) => k);
    return (index) => (index % count === 0 ? random.shuffle(order) : order)[index % count];
  },
});
