import * as fc from "fast-check";

const edit = (item) => fc.tuple(fc.nat(), fc.nat(2), fc.array(item, { maxLength: 2 }));

/** The sequences that `original` gives, after up to three small insertions, deletions or replacements. */
export const mutated = (original, item) =>
  fc.tuple(original, fc.array(edit(item), { maxLength: 3 })).map(([sequence, edits]) => {
    const items = [...sequence];
    for (const [at, removed, added] of edits) items.splice(at % (items.length + 1), removed, ...added);
    return items;
  });

/** What `work` returns, or undefined if it throws an `Expected`. Any other throw goes on. */
export function attempt(work, Expected = Error) {
  try {
    return work();
  } catch (error) {
    if (error instanceof Expected) return undefined;
    throw error;
  }
}
