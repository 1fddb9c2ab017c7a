/** From the options to the files to read. Whatever can be refused without reading them is refused here. */
import { FreshetError, quote, quoteAll } from "../core/errors.js";
import { Value } from "../core/value.js";
import { Field } from "../engine/field.js";
import type { Registry } from "../engine/registry.js";
import { KEY_BYTES_MAX } from "../engine/source.js";
import type { Table } from "../engine/table.js";
import type { ColumnType } from "../files/index.js";
import { commonType } from "./cells.js";
import type { EventFiles, HistoryOptions } from "./options.js";
import type { Input, Timeline } from "./timeline.js";

export const invalidOption = (reason: string): FreshetError => new FreshetError("invalid_option", reason);

export function eventInputs(registry: Registry, events: EventFiles, time: string | undefined): Input[] {
  const pairs: readonly (readonly [string, string])[] = Array.isArray(events)
    ? events
    : Object.entries(events).flatMap(([name, paths]) => [paths].flat().map((path) => [name, path] as const));
  if (pairs.length === 0) throw invalidOption("no file of events is given");
  if (!time) throw invalidOption("name the column that holds each event's time, with --time");
  return pairs.map(([name, path]) => {
    const source = registry.sources.get(name);
    if (source !== undefined) return { path, name, time, fields: source.fields };
    throw invalidOption(
      `no event is named ${quote(name)}; the events are ${quoteAll(registry.sources.keys())}`,
    );
  });
}

/** Labels may have any of the tables' key columns, each read as the type that its events give it. */
export function labelInput(tables: Table[], path: string, time: string): Input {
  const types = new Map<string, ColumnType>();
  for (const { name, expression } of tables.flatMap(({ plan }) => plan.key))
    types.set(name, commonType(types.get(name), expression.type === "null" ? "str" : expression.type));
  const fields = [...types].map(
    ([name, type]) => new Field("a label", { name, type, isOptional: true }, new Value(), KEY_BYTES_MAX),
  );
  return { path, name: "labels", time, fields };
}

export function checkInputs(inputs: Input[], { columns = {} }: HistoryOptions): void {
  if (inputs.filter(({ path }) => path === "-").length > 1)
    throw invalidOption("standard input can be read only once");
  const namesOf = ({ time, fields }: Input) => [time, ...fields.map(({ plan }) => plan.name)];
  const plain = new Set(inputs.flatMap(namesOf));
  const qualified = new Set(inputs.flatMap((input) => namesOf(input).map((name) => `${input.name}.${name}`)));
  for (const name of Object.keys(columns)) {
    if (!plain.has(name) && !qualified.has(name))
      throw invalidOption(`--column names no field: ${quote(name)} is not among ${quoteAll(plain)}`);
  }
}

/** An optional field's column may be there under another name, and nothing else would show it. */
export function noteUnfilled(inputs: Input[], { filled, sorter }: Timeline): string[] {
  const unfilled = inputs.flatMap(({ name, fields }) =>
    fields.filter((field) => !filled.has(field)).map(({ plan }) => `${name}.${plan.name}`),
  );
  return unfilled.length > 0 && sorter.count > 0
    ? [`no row had a value for ${quoteAll(new Set(unfilled))}`]
    : [];
}
