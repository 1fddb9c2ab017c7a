import { Traffic } from "../load/traffic.js";
import { pushSuite } from "../push-suite.js";
import { UNTUNED } from "../workloads/untuned.js";

export default pushSuite(
  "Pipelined JSON pushes to 15 features on 10,000 Zipf keys, with one thing changed in each row.",
  () => Object.entries(UNTUNED).map(([name, workload]) => [name, () => new Traffic(workload())]),
);
