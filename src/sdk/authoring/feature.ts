import { Column, type Condition, conditionText, Expr } from "./expression.js";
import type { FieldType } from "./field.js";
import { checkOptions, describe, type Duration, durationMs, isPlainObject } from "./options.js";

/** One column of a table, made by an operator such as `bv.count()`. */
export class Feature<out Result = unknown> {
  readonly op: string;
  readonly params: Readonly<Record<string, unknown>>;
  /** The field's type, if the result is made of the field's own values. */
  readonly echoes: FieldType | undefined;
  /** For the compiler only. */
  declare readonly "~result"?: { value: Result };

  constructor(op: string, params: Record<string, unknown>, echoes?: FieldType) {
    this.op = op;
    this.params = params;
    this.echoes = echoes;
  }
}

export interface Filtered {
  /** Only events for which this is true count. */
  where?: Condition;
}

export interface Windowed extends Filtered {
  /** How far back to look; the entity's whole life unless given. */
  window?: Duration | "forever";
}

/** No value has this type. It is `never` under a name that explains the compiler's error. */
interface NoWindowOnALifetimeOperator {
  readonly impossible: never;
}

export interface Lifetime extends Filtered {
  /** This operator covers an entity's whole life and takes no window. */
  window?: NoWindowOnALifetimeOperator;
}

const DURATIONS = new Set(["window", "subWindow", "halfLife"]);

const snakeCase = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

/** The options that an operator takes beside `where`. A name that ends in `!` is required. */
type Takes = readonly string[];

function paramsOf(helper: string, options: Filtered, takes: Takes): Record<string, unknown> {
  const names = ["where", ...takes.map((name) => name.replace("!", ""))];

  if (!names.includes("window") && isPlainObject(options) && options.window !== undefined) {
    throw new TypeError(`${helper}() covers an entity's whole life and takes no window`);
  }
  checkOptions(`${helper}()`, options, names);
  const params: Record<string, unknown> = {};
  for (const name of names) {
    const value = (options as Record<string, unknown>)[name];
    const place = `${name} of ${helper}()`;
    if (value === undefined) {
      if (takes.includes(`${name}!`)) throw new TypeError(`${helper}() needs the option "${name}"`);
      continue;
    }
    if (DURATIONS.has(name) && !(value === "forever" && !takes.includes(`${name}!`)))
      durationMs(place, value);
    params[snakeCase(name)] = name === "where" ? conditionText(place, value) : value;
  }
  return params;
}

/** A feature of an operator that reads no field. */
export function ofEvents<Result>(helper: string, options: Filtered = {}, ...takes: Takes): Feature<Result> {
  return new Feature(snakeCase(helper), paramsOf(helper, options, takes));
}

/** A feature of an operator that reads one field or expression. */
export function ofValue<Result>(
  helper: string,
  value: Expr,
  options: Filtered = {},
  ...takes: Takes
): Feature<Result> {
  if (!(value instanceof Expr)) {
    throw new TypeError(`${helper}() needs a field, such as e.amount; got ${describe(value)}`);
  }
  const input = value instanceof Column ? { field: value.name } : { expr: value.text };
  return new Feature(snakeCase(helper), { ...input, ...paramsOf(helper, options, takes) });
}

/** A feature of an operator that gives back values of the field or expression that it reads. */
export function echoing<Result>(...given: Parameters<typeof ofValue>): Feature<Result> {
  const { op, params } = ofValue(...given);
  return new Feature(op, params, given[1].type);
}

/** A feature of an operator that reads a latitude and a longitude. */
export function ofPoint<Result>(
  helper: string,
  lat: Column,
  lon: Column,
  options: Filtered = {},
  ...takes: Takes
): Feature<Result> {
  if (!(lat instanceof Column && lon instanceof Column)) {
    throw new TypeError(`${helper}() needs two fields, such as e.lat and e.lon`);
  }
  const params = { lat_field: lat.name, lon_field: lon.name, ...paramsOf(helper, options, takes) };
  return new Feature(snakeCase(helper), params);
}
