import { expect, test } from "vitest";
import { loadConfig } from "./config.js";

const NODE = { kafka: "a:9092, [::1]:9093", cluster: "fraud" };
const SECRET = "a-secret-of-16-characters";

test("a server is single unless it has --kafka", async () => {
  expect((await loadConfig({}, {})).cluster).toBeUndefined();
  const environment = { FRESHET_KAFKA_USERNAME: "u", FRESHET_KAFKA_PASSWORD: "p", FRESHET_DRAIN: "0" };
  const flags = { ...NODE, kafkaTls: true, kafkaSasl: "scram-sha-512", hold: "0-3,8", advertise: "n1:8090" };
  expect((await loadConfig(flags, environment)).cluster).toMatchObject({
    name: "fraud",
    brokers: [
      { host: "a", port: 9092 },
      { host: "::1", port: 9093 },
    ],
    security: { tls: {}, sasl: { mechanism: "SCRAM-SHA-512", username: "u", password: "p" } },
    hold: "0-3,8",
    advertise: "n1:8090",
    drainMs: 0,
  });
});

test.each([
  [{ cluster: "fraud" }, {}, "--cluster is for a cluster node, which needs --kafka"],
  [{ kafka: "a:9092" }, {}, "--kafka needs --cluster"],
  [{ ...NODE, kafka: "a" }, {}, "--kafka must be HOST:PORT"],
  [{ ...NODE, cluster: "a.b" }, {}, "--cluster must be"],
  [{ ...NODE, hold: "some" }, {}, "--hold must be"],
  [{ ...NODE, memoryOnly: true }, {}, "cannot be --memory-only"],
  [{ ...NODE, kafkaSasl: "plain" }, {}, "SASL needs all of"],
  [NODE, { FRESHET_ADMIN_TOKENS: SECRET }, "set FRESHET_PEER_TOKENS"],
  [{ ...NODE, adminAddr: "0.0.0.0:8090", allowUnauthenticated: true }, {}, "give --advertise"],
])("%j with %j is refused", async (flags, environment, reason) => {
  await expect(loadConfig(flags, environment)).rejects.toThrow(reason);
});
