import type { Literal } from "./literal.js";
import type { Value } from "./value.js";

/** A map key known ahead of time. Each format encodes it once and keeps the bytes here. */
export class Label {
  readonly text: string;
  json: Literal | undefined = undefined;
  msgpack: Literal | undefined = undefined;

  constructor(text: string) {
    this.text = text;
  }
}

/** Where results go, whatever the format. A map's entries alternate between a key and a value. */
export interface Output {
  null(): void;
  bool(bool: boolean): void;
  /** A safe integer. */
  int(integer: number): void;
  /** Stays a float even when whole; null when not finite. */
  float(float: number): void;
  string(text: string): void;
  value(value: Value): void;
  beginList(length: number): void;
  endList(): void;
  beginMap(size: number): void;
  endMap(): void;
  label(label: Label): void;
  /** A map key from a text value. */
  key(text: Value): void;
}
