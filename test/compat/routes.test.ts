import { describe, expect, test } from "vitest";
import { Opcode } from "../../src/codec/frame.js";
import { answers, compareCases, refuses, resetPair, usePair } from "./pair.js";
import { admin, get, http, post, tcp } from "./requests.js";
import { registered, ridden } from "./rides.js";

const pair = usePair();

describe("the data port", () => {
  compareCases(pair, [
    ["ping", [registered, post("/ping")]],
    ["ping with a body", [post("/ping", "anything")]],
    ["health", [http("GET", "/health")]],
    ["ready", [http("GET", "/ready")]],
    ["an unknown path", [http("GET", "/nothing?x=1")]],
    ["GET /ping", [http("GET", "/ping")]],
    ["GET /register", [http("GET", "/register")]],
    ["PUT /push", [http("PUT", "/push", {})]],
    ["POST /health", [post("/health")]],
    ["reset", [...ridden, post("/reset")]],
    ["a read after a reset", [...ridden, post("/reset"), get("Riders", "r7")]],
    ["a table registered again after a reset", [...ridden, post("/reset"), registered, get("Riders", "r7")]],
    ["GET /registry", [registered, http("GET", "/registry")]],
  ]);
});

describe("the admin port", () => {
  const noBody = "Freshet gives a coded error on every port, where beava sends no body";
  compareCases(pair, [
    ["health", [admin("GET", "/health")]],
    ["ready", [admin("GET", "/ready")]],
    ["registry", [registered, admin("GET", "/registry")]],
    ["an unknown path", [admin("GET", "/nothing")], refuses(404, "not_found", noBody)],
    ["another method", [admin("POST", "/health")], refuses(405, "method_not_allowed", noBody)],
    [
      "registry after a reset",
      [registered, post("/reset"), admin("GET", "/registry")],
      answers({ node_count: 0 }, "beava goes on showing the old registry"),
    ],
  ]);

  test("metrics keep beava's names, types and values, but for the one that names its runtime", async () => {
    await resetPair(pair);
    const [ours, theirs] = await Promise.all(
      [pair.freshet, pair.beava].map(async (server) => {
        for (const request of ridden) await request(server);
        return admin("GET", "/metrics")(server);
      }),
    );
    const lines = (reply, pattern: RegExp) => reply.body.match(pattern).toSorted();
    const types = /^# TYPE beava_.*/gm;
    const runtime = "# TYPE beava_runtime_kind gauge";
    expect(ours.headers).toEqual(theirs.headers);
    expect(lines(theirs, types)).toContain(runtime);
    expect(lines(ours, types)).toEqual(lines(theirs, types).filter((line) => line !== runtime));
    const values = /^beava_(registry_version|node_count|entity_count_resident) .*/gm;
    expect(lines(ours, values)).toEqual(lines(theirs, values));
  });
});

describe("outside test mode", () => {
  const production = usePair([]);
  test.for([
    ["HTTP", post("/reset")],
    ["TCP", tcp(Opcode.Reset, {})],
  ])("reset over %s is refused alike", async ([, reset]) => {
    const { body, ...envelope } = await reset(production.beava);
    const refusal = { ...envelope, failed: true, body: { error: { code: body.error.code } } };
    expect(await reset(production.freshet)).toMatchObject(refusal);
  });
});
