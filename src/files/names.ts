import { quote, quoteAll } from "../core/errors.js";
import { FileError, type Place } from "./errors.js";
import type { Column } from "./types.js";

/** "User ID", "userId" and "user_id" all name one column. */
export function foldName(name: string): string {
  const folded = name.normalize("NFKC").toLowerCase();
  return folded.replace(/[\s_.-]+/g, "") || folded;
}

/** For each wanted column, the positions of the names that could mean it. An exact name beats a folded one. */
export function findCandidates(wanted: readonly Column[], names: readonly string[]): number[][] {
  const wantedNames = new Set(wanted.map((column) => column.name));
  const exact = new Map<string, number[]>();
  const folded = new Map<string, number[]>();
  names.forEach((name, position) => {
    const [positions, key] = wantedNames.has(name) ? [exact, name] : [folded, foldName(name)];
    if (positions.has(key)) positions.get(key)!.push(position);
    else positions.set(key, [position]);
  });
  return wanted.map(({ name }) => exact.get(name) ?? folded.get(foldName(name)) ?? []);
}

/** The position of each wanted column among a file's names; undefined for an optional one that it lacks. */
export function locateColumns(
  wanted: readonly Column[],
  names: readonly string[],
  file: string,
  place: Place,
): (number | undefined)[] {
  const candidates = findCandidates(wanted, names);
  const absent = wanted.filter((_, index) => candidates[index].length === 0);
  const missing = absent.length === wanted.length ? absent : absent.filter((column) => !column.optional);
  if (missing.length > 0) {
    const list = quoteAll(missing.map((column) => column.name));
    const found = quoteAll(names.filter((name) => name !== ""));
    const remedy = "rename a column, or name it with --column FIELD=COLUMN";
    throw new FileError(file, place, `no column for ${list} among ${found}; ${remedy}`);
  }
  return candidates.map((positions, index) => {
    if (positions.length > 1) {
      const rivals = quoteAll(positions.map((position) => names[position]));
      throw new FileError(file, place, `several columns could be ${quote(wanted[index].name)}: ${rivals}`);
    }
    return positions[0];
  });
}

/** The positions of the columns that have a name and are not `taken`. */
export const otherPositions = (names: readonly string[], taken: (number | undefined)[]): number[] =>
  [...names.keys()].filter((position) => names[position] !== "" && !taken.includes(position));
