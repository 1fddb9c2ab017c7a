import type { Expected } from "../expected.js";
import type { Params } from "../nodes.js";
import { durationMs, isLive } from "../time.js";
import { isNumeric, isScalar, type Scalar, type Value } from "../values.js";

/** One event as one feature saw it. A geo feature's `x` is `[lat, lon]`. */
export interface Sample<X = Value> {
  t: number;
  matched: boolean;
  x: X;
}

/** Every event that has reached a feature of one entity, oldest first, as seen by a read at `now`. */
export class History {
  readonly windowMs: number;

  constructor(
    readonly events: Sample[],
    readonly params: Params,
    readonly now: number,
  ) {
    this.windowMs = durationMs(params.baseline_window ?? params.window);
  }

  get matches(): Sample[] {
    return this.events.filter((event) => event.matched);
  }

  get values(): Sample[] {
    return this.matches.filter(({ x }) => x !== null && (typeof x !== "number" || Number.isFinite(x)));
  }

  get scalars(): Sample<Scalar>[] {
    return this.values.filter((sample): sample is Sample<Scalar> => isScalar(sample.x));
  }

  get numbers(): Sample<number>[] {
    return this.values.filter(({ x }) => isNumeric(x)).map((sample) => ({ ...sample, x: Number(sample.x) }));
  }

  live<S extends { t: number }>(samples: S[], now = this.now): S[] {
    return samples.filter(({ t }) => isLive(t, now, this.windowMs));
  }
}

export type Family = Record<string, (history: History) => Expected>;

export const xs = <X>(samples: Sample<X>[]) => samples.map(({ x }) => x);
