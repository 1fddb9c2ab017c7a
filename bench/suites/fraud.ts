import { totalmem } from "node:os";
import { FORMATS, framedPushes, Traffic } from "../load/traffic.js";
import { type NamedTraffic, pushSuite } from "../push-suite.js";
import { quickly } from "../suite.js";
import { LARGE_WARM_UP_SECONDS } from "../trials.js";
import { fraud, rollingFraud } from "../workloads/fraud.js";
import { TEN_THOUSAND_USERS } from "../workloads/purchases.js";
import { uniformKeys } from "../workloads/random.js";

/** What beava takes for a user, with the cards, devices and addresses that come with one. */
const BEAVA_USER_BYTES = 33_000;
const USERS_STEP = 100_000;
const USERS_MAX = 1_000_000;

/** As many users as beava can hold in two thirds of this machine's memory. */
function usersThatFit(): number {
  const steps = Math.floor(((2 / 3) * totalmem()) / BEAVA_USER_BYTES / USERS_STEP);
  return Math.min(USERS_MAX, Math.max(1, steps) * USERS_STEP);
}

export default pushSuite(
  "Pipelined TCP pushes of 22 fields to five tables: 108 features, using every operator. The uniform rows have as " +
    "many users as beava can hold in two thirds of the machine's memory. A pipeline of 100 features or more warms up " +
    `for ${LARGE_WARM_UP_SECONDS} s on both servers, since V8 takes that long to compile it. A quick run has ` +
    "a short warm-up, and no uniform rows.",
  (settings) => [
    ...quickly([TEN_THOUSAND_USERS, uniformKeys(usersThatFit())], settings).flatMap((users) =>
      FORMATS.map(([encoding, format]): NamedTraffic => [
        `${users.name.replace("keys", "users")}, ${encoding}`,
        () => new Traffic(fraud(users), framedPushes(format)),
      ]),
    ),
    ["10,000 Zipf users, windows of 0.5 to 2 s, JSON", () => new Traffic(rollingFraud())],
  ],
);
