import { quote } from "../core/errors.js";
import type { Stream } from "./chain.js";
import { column, type Expression } from "./expression.js";
import { type FeaturePlan, planFeature } from "./feature.js";
import type { FeatureSpec } from "./payload.js";
import { located, refuse } from "./refusal.js";

export interface TablePlan {
  name: string;
  event: string;
  filter: Expression | undefined;
  key: { name: string; expression: Expression }[];
  features: Map<string, FeaturePlan>;
  /** Equal for two definitions of a table that have the same entities and see the same events. */
  meaning: string;
}

export interface Grouping {
  keys: string[];
  agg: Map<string, FeatureSpec>;
  /** The paths of the key list and of the features' parent, the latter also with the table's name in it. */
  keysPath: string;
  path: string;
  namedPath: string;
}

export function planTable(name: string, stream: Stream, grouping: Grouping): TablePlan {
  const { keys, agg, keysPath, path, namedPath } = grouping;
  const key = keys.map((keyName, index) => {
    const place = `${keysPath}[${index}]`;
    const expression = located("aggregation_unknown_field", place, () => column(stream.columns, keyName));
    if (expression.type === "f64") {
      refuse("aggregation_unknown_field", place, `the key ${quote(keyName)} is f64; cast it to int or str`);
    }
    return { name: keyName, expression };
  });
  const features = new Map<string, FeaturePlan>();
  for (const [feature, spec] of agg) {
    const step = `.agg.${feature}`;
    if (keys.includes(feature)) {
      refuse(
        "aggregation_group_key_collides_with_feature",
        path + step,
        `${quote(feature)} is both a key and a feature`,
      );
    }
    features.set(feature, planFeature(feature, spec, stream.columns, path + step, namedPath + step));
  }
  const meaning = JSON.stringify([
    stream.event,
    stream.filter?.id,
    key.map(({ expression }) => expression.id),
  ]);
  return { name, event: stream.event, filter: stream.filter, key, features, meaning };
}
