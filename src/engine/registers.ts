import { Value } from "../core/value.js";
import { Key } from "../memory/key.js";
import type { Expression } from "../pipeline/expression.js";

/** The registers of one event type. They outlast a registration, so states that it keeps stay wired. */
export class Registers {
  private readonly seed: Int32Array;
  private readonly values = new Map<string, Value>();
  private readonly keys = new Map<string, Key>();

  private readonly used = new Set<Value | Key>();

  constructor(seed: Int32Array) {
    this.seed = seed;
  }

  value(expression: Expression): Value {
    let value = this.values.get(expression.id);
    if (value === undefined) {
      value = expression.kind === "constant" ? Value.of(expression.value) : new Value();
      if (expression.kind === "constant" && expression.type === "f64")
        value.setFloat(expression.value as number);
      this.values.set(expression.id, value);
    }
    this.used.add(value);
    return value;
  }

  key(parts: Expression[]): Key {
    const id = JSON.stringify(parts.map((part) => part.id));
    if (!this.keys.has(id)) this.keys.set(id, new Key(this.seed));
    this.used.add(this.keys.get(id)!);
    return this.keys.get(id)!;
  }

  forgetUses(): void {
    this.used.clear();
  }

  /** Drops the registers that nobody has asked for since `forgetUses`. */
  dropUnused(): void {
    for (const registers of [this.values, this.keys]) {
      for (const [id, register] of registers) if (!this.used.has(register)) registers.delete(id);
    }
  }
}
