import { Value } from "../core/value.js";
import { Key } from "../memory/key.js";
import type { Expression } from "../pipeline/expression.js";

/** The registers of one event type. They outlast a registration, so states that it keeps stay wired. */
export class Registers {
  private readonly seed: Int32Array;
  private readonly values = new Map<string, Value>();
  private readonly constants = new Map<string, Value>();
  private readonly keys = new Map<string, Key>();

  private readonly used = new Set<Value | Key>();

  constructor(seed: Int32Array) {
    this.seed = seed;
  }

  value(expression: Expression): Value {
    const values = expression.kind === "constant" ? this.constants : this.values;
    let value = values.get(expression.id);
    if (value === undefined) {
      value = expression.kind === "constant" ? Value.of(expression.value) : new Value();
      if (expression.kind === "constant" && expression.type === "f64")
        value.setFloat(expression.value as number);
      values.set(expression.id, value);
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

  /** Between events: frees whatever large request or text a register still points into. */
  letGo(): void {
    for (const value of this.values.values()) value.letGo();
  }

  forgetUses(): void {
    this.used.clear();
  }

  /** Drops the registers that nobody has asked for since `forgetUses`. */
  dropUnused(): void {
    for (const registers of [this.values, this.constants, this.keys]) {
      for (const [id, register] of registers) if (!this.used.has(register)) registers.delete(id);
    }
  }
}
