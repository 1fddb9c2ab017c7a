import * as fc from "fast-check";
import { expect, test } from "vitest";
import { plainValue } from "../codec/tree.js";
import { mix32 } from "../core/hash.js";
import { Value } from "../core/value.js";
import { Cells } from "./cells.js";
import { Heap, slotOf } from "./heap.js";
import { Key, KeyForm } from "./key.js";
import { KeyedRows } from "./keyed-rows.js";
import { List } from "./list.js";
import { SortedMap } from "./sorted-map.js";

const forSteps = (step, check) =>
  fc.assert(fc.property(fc.array(step, { maxLength: 200, size: "max" }), check), { seed: 1, numRuns: 40 });
const entriesOf = (list) =>
  Array.from({ length: list.length }, (_, index) => [
    ...list.f64.subarray(list.entry(index), list.entry(index) + list.width),
  ]);

test("heap blocks never overlap, and freeing them all leaves nothing used", async () => {
  const size = fc.oneof(
    fc.integer({ min: 1, max: 40 }),
    fc.constantFrom(5000, 16_384, 16_385, 32_768, 40_001),
  );
  await forSteps(fc.tuple(size, fc.option(fc.nat(), { freq: 2 })), (steps) => {
    const heap = new Heap();
    const live = [];
    const slotsOf = ({ pointer, slots }) =>
      heap.f64Of(pointer).subarray(slotOf(pointer), slotOf(pointer) + slots);
    const free = (block) => {
      const slots = slotsOf(block);
      expect([slots.length, slots[0], slots.at(-1)]).toEqual([block.slots, block.mark, block.mark]);
      heap.free(block.pointer);
    };
    for (const [mark, [slots, victim]] of steps.entries()) {
      live.push({ pointer: heap.allocate(slots), slots, mark });
      slotsOf(live.at(-1)).fill(mark);
      if (victim !== null) free(live.splice(victim % live.length, 1)[0]);
    }
    live.forEach(free);
    expect(heap.usedBytes).toBe(0);
  });
});

test("a cell gives back the latest value, and owns nothing once released", async () => {
  const floats = [Number.MAX_VALUE, 2 ** -955].map((max) =>
    fc.double({ min: -max, max, noNaN: true }).map((float) => float + 0),
  );
  await forSteps(
    fc.oneof(
      ...floats,
      fc.boolean(),
      fc.string({ unit: "binary", maxLength: 4 }),
      fc.string(),
      fc.bigInt(2n ** 53n, 2n ** 63n),
    ),
    (values) => {
      const [heap, slot, held] = [new Heap(), new Float64Array(1), new Value()];
      const cells = new Cells(heap);
      const loaded = values.map((value) => {
        cells.store(slot, 0, Value.of(value));
        cells.load(slot, 0, held);
        return plainValue(held);
      });
      expect(loaded).toEqual(values);
      cells.release(slot, 0);
      expect(heap.usedBytes).toBe(0);
    },
  );
});

test("a list behaves as an array", async () => {
  await forSteps(fc.constantFrom("push", "push", "shift", "rotate"), (steps) => {
    const [list, owner, model] = [new List(new Heap(), 2), new Float64Array(1), []];
    for (const [index, step] of steps.entries()) {
      list.open(owner, 0);
      if (step === "push" || model.length === 0) {
        const entry = list.push(owner, 0);
        list.f64[entry + 1] = index;
        model.push([0, index]);
      } else {
        list[step]();
        const first = model.shift();
        if (step === "rotate") model.push(first);
      }
    }
    expect(entriesOf(list.open(owner, 0))).toEqual(model);
  });
});

test.for([Infinity, 300])("sorted maps with keys below %d count and merge as a Map does", async (range) => {
  await forSteps(fc.tuple(fc.nat(299), fc.nat(1)), (steps) => {
    const [heap, owners, model] = [new Heap(), new Float64Array(2), new Map()];
    const map = new SortedMap(heap, 2, range);
    for (const [key, owner] of steps) {
      map.key = key;
      const entry = map.upsert(owners, owner);
      map.f64[entry + 1]++;
      model.set(key, (model.get(key) ?? 0) + 1);
    }
    map.merge(owners, 0, owners, 1);
    expect(entriesOf(map.open(owners, 0))).toEqual([...model].sort(([a], [b]) => a - b));
    for (const owner of [0, 1]) map.free(owners, owner);
    expect(heap.usedBytes).toBe(0);
  });
});

test.for([
  ["through many splits of the index", 150_000, mix32],
  ["when every key collides", 600, () => 0],
])("keyed rows behave as a Map %s", ([, steps, seedWord]) => {
  const [heap, model, text, held] = [new Heap(), new Map(), new Value(), new Value()];
  const key = new Key(Int32Array.from({ length: KeyForm.SeedWords }, (_, index) => seedWord(index + 1)));
  const rows = new KeyedRows(heap, 3);
  const toggle = (name) => {
    text.setString(name);
    key.set(text);
    const row = rows.find(key);
    if (row !== (model.get(name) ?? -1)) expect.fail(`${name} was found in row ${row}`);
    if (row < 0) return void model.set(name, rows.add(key));
    rows.keyBytes(row, held);
    if (held.string() !== name) expect.fail(`${name} was stored as ${held.string()}`);
    rows.remove(row, key);
    model.delete(name);
  };
  for (let step = 0; step < steps; step++) {
    const id = (mix32(step) >>> 0) % steps;
    toggle(String(id).padEnd(id % 35, "\0"));
  }
  expect(rows.size).toBe(model.size);
  for (const name of model.keys()) toggle(name);
  expect([rows.size, heap.usedBytes]).toEqual([0, 0]);
});
