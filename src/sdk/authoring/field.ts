/** What a `json` field holds. Integers beyond 2^53 are bigints. */
export type Json =
  | null
  | boolean
  | number
  | bigint
  | string
  | readonly Json[]
  | { [key: string]: Json | undefined };

/** What each type of field accepts in a push. */
export interface Pushed {
  str: string;
  i64: number;
  bigint: bigint | number;
  f64: number;
  bool: boolean;
  datetime: Date | number | string;
  bytes: Uint8Array;
  json: NonNullable<Json>;
}

/** How a stored value of each type reads back. Bytes do not. */
export interface Stored {
  str: string;
  i64: number;
  bigint: bigint;
  f64: number;
  bool: boolean;
  datetime: number | string;
  json: NonNullable<Json>;
}

export type FieldType = keyof Pushed;
export type NumericType = "i64" | "bigint" | "f64";
export type KeyType = "str" | "i64" | "bigint" | "bool" | "datetime";
export type ScalarType = KeyType | "f64";

/** One field of an event. */
export class Field<Type extends FieldType = FieldType, Optional extends boolean = boolean> {
  readonly type: Type;
  readonly isOptional: Optional;

  constructor(type: Type, isOptional: Optional) {
    this.type = type;
    this.isOptional = isOptional;
  }

  /**
   * Lets a push leave the field out or set it to null.
   * @example bv.event("Login", { user_id: bv.str(), device_id: bv.str().optional() })
   */
  optional(): Field<Type, true> {
    return new Field(this.type, true);
  }
}

/**
 * Text.
 * @example bv.event("Login", { user_id: bv.str() })
 */
export const str = (): Field<"str", false> => new Field("str", false);

/**
 * An integer held in a `number`. Pushing or reading one beyond 2^53 is an error: use {@link bigint}.
 * @example bv.event("Order", { items: bv.i64() })
 */
export const i64 = (): Field<"i64", false> => new Field("i64", false);

/**
 * An integer that needs all 64 bits. It is an `i64` on the server and always reads back as a `bigint`.
 * @example bv.event("Post", { post_id: bv.bigint() })
 */
export const bigint = (): Field<"bigint", false> => new Field("bigint", false);

/**
 * A finite floating-point number.
 * @example bv.event("Payment", { amount: bv.f64() })
 */
export const f64 = (): Field<"f64", false> => new Field("f64", false);

/**
 * True or false.
 * @example bv.event("Login", { succeeded: bv.bool() })
 */
export const bool = (): Field<"bool", false> => new Field("bool", false);

/**
 * A time that is only data: windows go by arrival time. A `Date` is stored as epoch milliseconds.
 * @example bv.event("Booking", { departs_at: bv.datetime() })
 */
export const datetime = (): Field<"datetime", false> => new Field("datetime", false);

/**
 * Binary data, which features can count and compare but not return.
 * @example bv.event("Upload", { digest: bv.bytes() })
 */
export const bytes = (): Field<"bytes", false> => new Field("bytes", false);

/**
 * Any JSON value but null.
 * @example bv.event("Search", { filters: bv.json() })
 */
export const json = (): Field<"json", false> => new Field("json", false);
