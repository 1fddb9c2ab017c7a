import type { FeatureNode, Params } from "../nodes.js";
import { FAMILIES } from "../operators/index.js";
import type { Scope } from "./events.js";
import { columnWithRole, randomExpression, SCALAR_TYPES } from "./expressions.js";
import { times, type Random } from "./random.js";

const NUMERIC_TYPES = ["i64", "f64", "json"];

/**
 * Makes the features of one table. They draw on a few fields, conditions and durations, so that many of them share
 * a state while others differ from a neighbour in just one respect.
 */
export class FeatureMaker {
  private readonly conditions: string[];
  private readonly numericFields: string[];
  private readonly fields: string[];

  constructor(
    private readonly random: Random,
    private readonly scope: Scope,
    private readonly durations: string[],
  ) {
    const numeric = [...scope.keys()].filter((name) => NUMERIC_TYPES.includes(scope.get(name)!.type));
    this.conditions = times(2, () => randomExpression(random, scope, "bool"));
    this.numericFields = random.sample(numeric, 2);
    this.fields = [...this.numericFields.slice(0, 1), ...random.sample([...scope.keys()], 3)];
  }

  /** A feature with this operator, or a count if the table lacks the columns for it. */
  make(op: string): FeatureNode {
    const params = this.paramsOf(op);
    if (Object.values(params).includes(undefined)) return this.make("count");
    if (this.random.chance(0.5)) params.where = this.random.pick(this.conditions);
    return { op: op === "ewma" && this.random.chance(0.3) ? "ema" : op, params };
  }

  private window(name = "window"): Params {
    if (this.random.chance(0.2)) return {};
    return { [name]: this.random.chance(0.1) ? "forever" : this.random.pick(this.durations) };
  }

  private coordinates(): Params {
    const [lat, lon] = [columnWithRole(this.scope, "lat"), columnWithRole(this.scope, "lon")];
    if (lat === "lat" && lon === "lon" && this.random.chance(0.4)) return {};
    return this.random.chance(0.5) ? { lat, lon } : { lat_field: lat, lon_field: lon };
  }

  private paramsOf(op: string): Params {
    const { random } = this;
    const numeric = { field: random.pick(this.numericFields) };
    const any = { field: random.pick(this.fields) };
    const duration = random.pick(this.durations);
    const size = random.pick([1, 1, 2, 3, 5, 17]);
    const sometimes = (params: Params) => (random.chance(0.5) ? params : {});
    const fieldOrExpr = () =>
      random.chance(0.8) ? any : { expr: randomExpression(random, this.scope, random.pick(SCALAR_TYPES)) };

    switch (op) {
      case "count":
      case "ratio":
      case "inter_arrival_stats":
        return this.window();
      case "sum":
      case "mean":
      case "var":
      case "std":
      case "twa":
      case "rate_of_change":
      case "trend":
      case "trend_residual":
        return { ...numeric, ...this.window() };
      case "min":
      case "max":
      case "value_change_count":
        return { ...any, ...this.window() };
      case "n_unique":
        return { ...fieldOrExpr(), ...this.window() };
      case "entropy":
        return { ...fieldOrExpr(), ...this.window(), ...sometimes({ max_categories: size }) };
      case "quantile":
        return { ...numeric, ...this.window(), ...sometimes({ q: random.pick([0.01, 0.25, 0.95]) }) };
      case "top_k":
        return { ...any, ...this.window(), ...sometimes({ k: size }) };
      case "bloom_member":
        return {
          ...any,
          ...sometimes(
            random.pick([
              { expected_n: 5000, target_fpr: 0.001 },
              { capacity: 8, fpr: 0.2 },
            ]),
          ),
        };
      case "first":
      case "last":
        return any;
      case "first_n":
      case "lag":
      case "most_recent_n":
        return { ...any, n: size };
      case "last_n":
        return { ...any, n: size, ...sometimes({ window: duration }) };
      case "time_since_last_n":
        return { n: size };
      case "first_seen_in_window":
        return { window: random.chance(0.1) ? "forever" : duration };
      case "ewma":
      case "ewvar":
      case "ew_zscore":
      case "decayed_sum":
        return { ...numeric, half_life: duration };
      case "decayed_count":
        return { half_life: duration };
      case "burst_count":
        return { ...this.window(), sub_window: duration };
      case "delta_from_prev":
      case "seasonal_deviation":
        return numeric;
      case "outlier_count":
        return { ...numeric, ...this.window(), ...sometimes({ sigma: random.pick([0.5, 1, 2]) }) };
      case "z_score":
        return { ...numeric, ...this.window(random.pick(["window", "baseline_window"])) };
      case "histogram":
        return {
          ...numeric,
          buckets: random.pick([[0], [-1.5, 0, 2.5, 10], [-5, -1, 1e-7, 3, 100, 1e15, 1e21]]),
        };
      case "event_type_mix": {
        // A huge float has several fair spellings as a category, so float columns have an example test instead.
        const field = random.pick(this.fields.filter((name) => this.scope.get(name)!.type !== "f64"));
        return {
          field,
          ...random.pick([{}, { max_categories: size }, { categories: ["a", "u1", "2", "true"] }]),
        };
      }
      case "reservoir_sample":
        return { ...any, samples: size };
      case "distance_from_home":
        return { ...this.coordinates(), ...sometimes({ samples: size }) };
      default:
        return op in FAMILIES.geo ? this.coordinates() : {};
    }
  }
}
