import type { Convention } from "./convention.js";
import { CellError } from "./errors.js";
import type { DecimalMark } from "./types.js";

const PLAIN = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;
/** A whole part in groups of three (or the Indian two), by the decimal mark that may follow it. */
const GROUPED = {
  point: /^[+-]?[1-9]\d{0,2}([, '’]\d{2,3})*[, '’]\d{3}(\.\d*)?$/,
  comma: /^[+-]?[1-9]\d{0,2}([. '’]\d{3})+(,\d*)?$/,
};

/** Rewrites a number as JavaScript spells it, or gives undefined if it is none under this decimal mark. */
function respell(text: string, mark: DecimalMark): string | undefined {
  if (mark === "point") {
    if (PLAIN.test(text)) return text;
    return GROUPED.point.test(text) ? text.replace(/[, '’]/g, "") : undefined;
  }
  if (GROUPED.comma.test(text)) return text.replace(/[. '’]/g, "").replace(",", ".");
  const plain = text.replace(",", ".");
  return !text.includes(".") && PLAIN.test(plain) ? plain : undefined;
}

/** Undoes full-width digits, no-break spaces, the typographic minus and the accountants' (12) and 12-. */
function tidy(text: string): string {
  return text
    .replace(/[\uff0b-\uff19\u00a0\u202f\u2009]/g, (character) => character.normalize("NFKC"))
    .replace("\u2212", "-")
    .replace(/^\((.+)\)$|^(.+)-$/, "-$1$2");
}

export function markShownBy(text: string): DecimalMark | undefined {
  const tidied = tidy(text);
  const withPoint = respell(tidied, "point") !== undefined;
  const withComma = respell(tidied, "comma") !== undefined;
  if (withPoint === withComma) return undefined;
  return withPoint ? "point" : "comma";
}

/** Reads one column's numbers as people write them: 1234.5, 1,234.5, 1.234,5, 1 234,5 or 1.2345E+03. */
export class NumberReader {
  /** Where `commaIsLikely`, as in a file separated by semicolons, "1.234" needs evidence as "1,234" always does. */
  constructor(
    private readonly mark: Convention<DecimalMark>,
    private readonly commaIsLikely: boolean,
  ) {}

  /** The number in JavaScript's spelling, so that the caller can keep every digit. */
  read(text: string): string {
    if (PLAIN.test(text) && (!text.includes(".") || this.markOf(text) === "point")) return text;
    const tidied = tidy(text);
    if (respell(tidied, "point") === undefined && respell(tidied, "comma") === undefined) {
      throw new CellError("is not a number");
    }
    const mark = /[.,]/.test(tidied) ? this.markOf(tidied) : "point";
    if (mark === undefined) {
      throw new CellError(
        "could have decimals or thousands; name the decimal mark with --decimal point or --decimal comma",
      );
    }
    const plain = respell(tidied, mark);
    if (plain === undefined) {
      throw new CellError(`is not a number in a file whose decimal mark is a ${mark} (see --decimal)`);
    }
    return plain;
  }

  private markOf(text: string): DecimalMark | undefined {
    return this.mark.of(text, this.commaIsLikely || text.includes(",") ? undefined : "point");
  }
}

/** The value of up to 15 digits after an optional minus, which is nearly every integer; else NaN. */
export function readShortInteger(text: string): number {
  const start = text.charCodeAt(0) === 0x2d ? 1 : 0;
  if (text.length === start || text.length > 15) return NaN;
  let value = 0;
  for (let at = start; at < text.length; at++) {
    const digit = text.charCodeAt(at) - 0x30;
    if (digit < 0 || digit > 9) return NaN;
    value = value * 10 + digit;
  }
  return start === 1 ? 0 - value : value;
}

/** Takes a number, a bigint or what `NumberReader.read` gave. The result is a bigint only past 2^53. */
export function toInt64(value: number | bigint | string): number | bigint {
  const rounded = Number(value);
  if (typeof value === "string") {
    const whole = /^([+-]?\d+)(\.0*)?$/.exec(value)?.[1];
    if (whole !== undefined) return toInt64(BigInt(whole));
    if (!/e/i.test(value)) throw new CellError("is not a whole number");
  }
  if (Number.isSafeInteger(rounded)) return rounded;
  if (typeof value === "bigint" && BigInt.asIntN(64, value) === value) return value;
  if (Math.abs(rounded) >= 2 ** 63) throw new CellError("does not fit in a 64-bit integer");
  if (!Number.isInteger(rounded)) throw new CellError("is not a whole number");
  throw new CellError("was stored as a rounded number and has lost digits; export the column as text");
}
