import { http, httpPost } from "../load/protocol.js";
import { type Encoding, httpPushes, Traffic } from "../load/traffic.js";
import { compare, type Suite } from "../suite.js";
import { comparisonTable } from "../table.js";
import { eachItsOwn, pushTrial, type Speed, speedColumns } from "../trials.js";
import { purchases } from "../workloads/purchases.js";

const batchesOf100: Encoding = {
  protocol: http,
  events: 100,
  requests: 1,
  encode: (pushes) => [
    httpPost(
      `/push-batch/${pushes[0].event}`,
      pushes.map((push) => push.body),
    ),
  ],
};

export default {
  about:
    "HTTP pushes to 15 features on 10,000 Zipf keys, over 64 connections. beava has no batches, so Freshet's " +
    "are set against its single events, and against those pipelined, which is its best but few clients can do.",
  async run(settings) {
    const trial = (encoding: Encoding, connections = 64, depth = 1) =>
      pushTrial(new Traffic({ ...purchases(), fill: 20_000 }, encoding), { ...settings, connections, depth });
    const rows = [
      { name: "one event a request", prepare: () => trial(httpPushes) },
      {
        name: "batches of 100, against one event a request",
        prepare: () => eachItsOwn({ freshet: trial(batchesOf100), beava: trial(httpPushes) }),
      },
      {
        name: "batches of 100, against pipelined requests",
        prepare: () => eachItsOwn({ freshet: trial(batchesOf100), beava: trial(httpPushes, 4, 1024) }),
      },
    ];
    return [comparisonTable<Speed>(await compare(rows, settings), speedColumns("events"))];
  },
} satisfies Suite;
