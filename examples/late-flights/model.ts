/** Logistic regression, to keep the example in one language. A real model would read the Parquet file in Python. */
export type Features = Record<string, number | null>;

export interface Example {
  features: Features;
  label: boolean;
}

const STEPS = 200;

const mean = (values: number[]): number => values.reduce((sum, value) => sum + value, 0) / values.length;

/** Returns a function that gives the chance of a true label. A missing feature counts as its mean. */
export function train(examples: Example[]): (features: Features) => number {
  const inputs = Object.keys(examples[0].features).map((name) => {
    const values = examples.flatMap(({ features }) => features[name] ?? []);
    const centre = mean(values);
    const spread = Math.sqrt(mean(values.map((value) => (value - centre) ** 2))) || 1;
    return (features: Features) => ((features[name] ?? centre) - centre) / spread;
  });
  inputs.push(() => 1);
  const encode = (features: Features) => inputs.map((input) => input(features));
  let weights = inputs.map(() => 0);
  const chance = (row: number[]) =>
    1 / (1 + Math.exp(-row.reduce((sum, value, index) => sum + value * weights[index], 0)));

  const rows = examples.map(({ features }) => encode(features));
  for (let step = 0; step < STEPS; step++) {
    const errors = rows.map((row, index) => chance(row) - Number(examples[index].label));
    weights = weights.map((weight, input) => weight - mean(rows.map((row, at) => row[input] * errors[at])));
  }
  return (features) => chance(encode(features));
}
