import * as fc from "fast-check";
import { pack } from "msgpackr";
import { expect, test } from "vitest";
import { Harness } from "../../test/support/harness.js";
import { attempt, mutated } from "../../test/support/mutate.js";
import { Format, Opcode } from "../codec/frame.js";
import { FreshetError } from "../core/errors.js";
import { requestFrame } from "./command.js";

const fields = { id: "str", note: "str", amount: "f64", a_rather_long_field_name: "i64", extra: "json" };
const EVENTS = ["Ab", "Ac"];
const agg = Object.fromEntries(
  Object.keys(fields).map((field) => [field, { op: "last_n", params: { field, n: 64 } }]),
);
const nodes = EVENTS.flatMap((name) => [
  { kind: "event", name, schema: { fields, optional_fields: ["note", "extra"] } },
  { kind: "derivation", name: `Of${name}`, output_kind: "table", upstreams: [name], key: [], agg },
]);

const values = fc.record({
  id: fc.oneof(fc.string(), fc.string({ unit: "grapheme" })),
  note: fc.option(fc.string({ maxLength: 40 })),
  amount: fc.oneof(fc.integer(), fc.double({ noNaN: true, noDefaultInfinity: true })),
  a_rather_long_field_name: fc.integer(),
  extra: fc.jsonValue({ maxDepth: 1 }),
});
const layouts = fc.record({
  event: fc.constantFrom(...EVENTS),
  format: fc.constantFrom(Format.Json, Format.Msgpack),
  indent: fc.constantFrom(0, 0, 1),
  names: fc.shuffledSubarray(Object.keys(fields), { minLength: 4 }),
});

function spell({ event, format, indent, names }, all) {
  const envelope = { event, body: Object.fromEntries(names.map((name) => [name, all[name]])) };
  return Buffer.from(format === Format.Json ? JSON.stringify(envelope, null, indent) : pack(envelope));
}

function pushesLike(layout) {
  const spelled = values.map((all) => spell(layout, all));
  const truncated = fc
    .tuple(spelled, fc.nat(12))
    .map(([bytes, cut]) => bytes.subarray(0, bytes.length - cut));
  const similar = fc
    .oneof(spelled, truncated, mutated(spelled, fc.nat(255)))
    .map((bytes) => [Buffer.from(bytes), layout.format]);
  const other = fc.tuple(layouts, values).map(([each, all]) => [spell(each, all), each.format]);
  return fc.array(fc.oneof({ arbitrary: similar, weight: 4 }, other), { minLength: 30, maxLength: 40 });
}

function outcome({ engine }, bytes, start, end) {
  try {
    return engine.apply(bytes, start, end);
  } catch (error) {
    if (!(error instanceof FreshetError)) throw error;
    return [error.code, error.path, error.message];
  }
}

test("learnt guesses, compiled layouts and streaks never change a result", async () => {
  const steady = { id: "a", note: "b", amount: 1, a_rather_long_field_name: 2, extra: 3 };
  let streaks = 0;
  await fc.assert(
    fc.property(
      layouts.chain((layout) => fc.tuple(fc.constant(layout), pushesLike(layout))),
      ([layout, pushes]) => {
        const [trained, naive] = [new Harness(), new Harness()];
        for (const harness of [trained, naive]) {
          harness.register({ nodes });
          for (let count = 0; count < 70; count++)
            attempt(() => harness.run(Opcode.Push, spell(layout, steady), layout.format), FreshetError);
        }
        const frames = pushes.map(([payload, format]) => requestFrame(Opcode.Push, payload, format));
        const all = Buffer.concat(frames);
        let start = 0;
        for (const frame of frames) {
          // Installing a plan makes new decoders.
          naive.engine.registry.install(naive.engine.registry.plan);
          naive.engine.pushes.openings.forget();
          const end = start + frame.length;
          const isStreak = trained.engine.applyStreak(all, start, end) === end;
          streaks += Number(isStreak);
          expect(isStreak || outcome(trained, all, start, end)).toEqual(
            outcome(naive, frame.slice(), 0, frame.length),
          );
          start = end;
        }
        for (const name of EVENTS) expect(trained.get(`Of${name}`, "")).toEqual(naive.get(`Of${name}`, ""));
      },
    ),
    { seed: 1, numRuns: 15 },
  );
  expect(streaks).toBeGreaterThan(30);
});
