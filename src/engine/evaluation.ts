import type { Value } from "../core/value.js";
import type { Expression } from "../pipeline/expression.js";
import type { EventRow } from "./feeds.js";
import { STEPS } from "./operations.js";
import { Registers } from "./registers.js";

/** Computes expressions over a row that no table's glue has: which events were erased, or which features one fed. */
export class Evaluation {
  private readonly row: EventRow;
  private readonly registers = new Registers(new Int32Array());
  private readonly steps = new Map<string, () => void>();

  constructor(row: EventRow) {
    this.row = row;
  }

  /** The register that holds the expression's value after each `run`. A field that the row lacks is null. */
  register(expression: Expression): Value {
    const value = this.registers.value(expression);
    if (expression.kind === "field")
      return this.row.values[this.row.fields.findIndex(({ name }) => name === expression.name)] ?? value;
    if (expression.kind === "operation" && !this.steps.has(expression.id)) {
      const [a, b, c] = expression.operands.map((operand) => this.register(operand));
      this.steps.set(expression.id, () => STEPS[expression.operation](value, a, b, c));
    }
    return value;
  }

  run(): void {
    if (this.steps.size > 0) for (const step of this.steps.values()) step();
  }
}
