import { expect, test } from "vitest";
import { Random, seeds, times } from "../../test/model/index.js";
import { Sink } from "../codec/sink.js";
import { Kind, Value } from "../core/value.js";
import { encodeValue, EventReader, writeEvent } from "./event-codec.js";

const NUMBERS = [0, -0, -1, 2 ** 31 - 1, 2 ** 31, -(2 ** 31), -(2 ** 53 - 1), 0.1, 1e300, NaN, -Infinity];
const STEPS = [0, 1, 254, 255, 256, 1.8e12];

function randomValue(random, request) {
  const value = Value.of(random.pick([null, true, false, 2n ** 63n - 1n, ...NUMBERS]));
  if (random.chance(0.1)) value.setFloat(random.pick(NUMBERS));
  else if (random.chance(0.5)) {
    const length = random.pick([0, 1, 15, 16, 17, 239, 240, 300]);
    const start = random.pick([random.int(0, request.length - length), request.length - length]);
    value.setSpan(random.pick([Kind.Text, Kind.Text, Kind.Bytes, Kind.Json]), request, start, start + length);
  }
  return value;
}

const contentOf = ({ kind, num, bytes, start, end }) => ({
  kind,
  num: kind & (Kind.Number | Kind.Bool) ? num : undefined,
  bytes: kind & Kind.Spanned ? Buffer.from(bytes.subarray(start, end)).toString("hex") : undefined,
});

test("every kind of value comes back as it was, and is found by its stored form", () => {
  for (const seed of seeds(20)) {
    const random = new Random(seed);
    const request = Uint8Array.from(times(2000, () => random.int(0, 255)));
    const width = random.int(1, 6);
    const events = times(20, () => ({
      steps: [random.pick(STEPS), random.pick(STEPS)],
      values: times(width, () => randomValue(random, request)),
    }));
    const sink = new Sink(0);
    for (const { steps, values } of events) writeEvent(sink, steps[0], steps[1], values);

    const reader = new EventReader().reset(sink.written());
    const decoded = times(width, () => new Value());
    for (const { steps, values } of events) {
      const before = [reader.ordinal, reader.time];
      expect(reader.next()).toBe(true);
      reader.decode(decoded);
      expect([reader.ordinal - before[0], reader.time - before[1]]).toEqual(steps);
      expect(decoded.map(contentOf)).toEqual(values.map(contentOf));
      expect(reader.has(width - 1, encodeValue(values[width - 1]))).toBe(true);
      expect(reader.has(width - 1, encodeValue(Value.of("something else")))).toBe(false);
    }
    expect(reader.next()).toBe(false);
  }
});
