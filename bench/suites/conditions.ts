import { Traffic } from "../load/traffic.js";
import { compare, type Settings, type Suite, type Trial } from "../suite.js";
import { comparisonTable } from "../table.js";
import { pushTrial } from "../trials.js";
import { purchases } from "../workloads/purchases.js";
import type { Features } from "../workloads/workload.js";

type Cost = { addedNs: number; eventNs: number };

const COUNT = 100;
const OPERATORS = { first: { field: "amount" }, has_seen: {}, last_seen: {} };

/** Half test text. The others test a number, against bounds that pass anything from no event to all. */
const condition = (index: number): string =>
  index % 2 === 0 ? `(merchant == 'shop_${index}')` : `(amount > ${(1000 ** (index / COUNT)).toFixed(2)})`;

function ownConditions(operator: string, params: object): Features {
  const features = Array.from({ length: COUNT }, (_, index) => [
    `f${index}`,
    [operator, { ...params, where: condition(index) }],
  ]);
  return Object.fromEntries(features) as Features;
}

function costs(settings: Settings): (features: Features) => Trial<Cost> {
  const plain = new Traffic(purchases({}));
  const plainNs = new Map<string, number>();
  const timer =
    (traffic: Traffic): Trial<{ ns: number }> =>
    async (name) => ({
      ns: 1e9 / (await pushTrial(traffic, settings)(name)).perSecond,
    });
  return (features) => async (name) => {
    // Its noise is divided by the number of features, so one run serves every row.
    if (!plainNs.has(name)) plainNs.set(name, (await timer(plain)(name)).ns);
    const { ns } = await timer(new Traffic(purchases(features), plain.encoding, plain))(name);
    return { addedNs: (ns - plainNs.get(name)!) / COUNT, eventNs: ns };
  };
}

export default {
  about:
    `What one more feature with a \`where\` of its own adds to a pipelined push: the time of an event with ${COUNT} of ` +
    `them, less the time with none, over ${COUNT}. Half of the conditions compare text and half a number. There are 10,000 Zipf keys.`,
  async run(settings) {
    const costOf = costs(settings);
    const rows = Object.entries(OPERATORS).map(([operator, params]) => ({
      name: `\`${operator}\``,
      prepare: () => costOf(ownConditions(operator, params)),
    }));
    return [
      comparisonTable(await compare(rows, settings), [
        { heading: "ns/feature", value: (sample) => sample.addedNs, better: "lower" },
        { heading: "ns/event", value: (sample) => sample.eventNs },
      ]),
    ];
  },
} satisfies Suite;
