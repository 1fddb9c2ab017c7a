import { quote } from "../core/errors.js";

/** Where in a file something is. Text formats count lines and Parquet counts rows, both from 1. */
export interface Place {
  line?: number;
  row?: number;
  column?: string;
}

/** A file cannot be read as it is. The message names the file, the place and the cause. */
export class FileError extends Error {
  override readonly name = "FileError";

  constructor(
    readonly file: string,
    readonly place: Place,
    readonly reason: string,
    /** "row" when the rows after this one may well be readable. */
    readonly scope: "file" | "row" = "file",
  ) {
    super(`${describePlace(file, place)}: ${reason}`);
  }
}

/** A cell does not hold a value of its column's type. The message continues a sentence about the cell. */
export class CellError extends Error {}

function describePlace(file: string, { line, row, column }: Place): string {
  const parts = [file];
  if (line !== undefined) parts.push(`line ${line}`);
  else if (row !== undefined) parts.push(`row ${row}`);
  if (column !== undefined) parts.push(`column ${quote(column)}`);
  return parts.join(", ");
}
