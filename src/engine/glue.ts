/** Generates, for one event type, the code that computes its expressions and updates its tables. */
import { hashValue } from "../core/hash.js";
import { Kind } from "../core/value.js";
import { INPUT_KINDS } from "../operators/operator.js";
import { Window } from "../operators/window.js";
import type { Expression } from "../pipeline/expression.js";
import type { Block, LiveState } from "./block.js";
import { type Code, compile, inSmallFunctions, js } from "./codegen.js";
import { STEPS } from "./operations.js";
import type { Registers } from "./registers.js";
import type { Table } from "./table.js";

export interface Glue {
  /** Fills every register that the tables need from the decoded fields. It changes no state. */
  evaluate: () => void;
  apply: () => void;
}

class Generator {
  /** Expressions are pure and cannot fail, so each distinct one simply runs once, before its users. */
  readonly steps: Code[] = [];
  private readonly registers: Registers;
  private readonly done = new Set<unknown>();

  constructor(registers: Registers) {
    this.registers = registers;
  }

  private once(identity: unknown, step: () => Code): void {
    if (this.done.has(identity)) return;
    this.done.add(identity);
    this.steps.push(step());
  }

  private value(expression: Expression): Code {
    const register = js`${this.registers.value(expression)}`;
    if (expression.kind === "operation") {
      this.once(expression.id, () => {
        const operands = expression.operands.reduce(
          (list, operand) => js`${list}, ${this.value(operand)}`,
          register,
        );
        return js`${STEPS[expression.operation]}(${operands});`;
      });
    }
    return register;
  }

  private key(parts: Expression[]): Code {
    const key = this.registers.key(parts);
    this.once(key, () => {
      if (parts.length === 1) return js`${key}.set(${this.value(parts[0])});`;
      const adds = parts.map(
        (part, index) =>
          js`${index > 0 ? js`${key}.addSeparator(); ` : js``}${key}.add(${this.value(part)});`,
      );
      return js`${key}.begin();\n${adds}${key}.finish();`;
    });
    return js`${key}`;
  }

  private stateUpdate({ state, plan, operator }: LiveState): Code {
    const at = js`at + ${state.scope.offset + state.scope.headerSlots + state.offset}`;
    let update = js`${state}.update(f64, ${at});`;
    for (const expression of plan.inputs) {
      const input = this.value(expression);
      update = js`if (${input}.kind & ${INPUT_KINDS[operator.input!]}) ${update}`;
      if (operator.state.hashesInput) {
        this.once(
          `hash ${expression.id}`,
          () => js`if (${input}.kind & ${Kind.Usable}) ${hashValue}(${input});`,
        );
      }
    }
    if (plan.where === undefined) return update;
    const miss = state.miss === undefined ? js`` : js` else ${state}.miss(f64, ${at});`;
    return js`if (${this.value(plan.where)}.isTrue) { ${update} }${miss}`;
  }

  private blockUpdate({ rows, scopes, states }: Block): Code {
    const windows = scopes.filter((scope) => scope instanceof Window && !scope.isRetired);
    const statements = [
      ...windows.map((window) => js`${window}.advance(f64, at + ${window.offset});`),
      ...states.map((state) => this.stateUpdate(state)),
    ];
    const body = inSmallFunctions(statements, js`f64, at`);
    return js`{\nconst f64 = ${rows}.page(row).f64, at = ${rows}.at(row);\n${body}}`;
  }

  tableUpdate({ plan, entities, blocks }: Table): Code {
    const key = this.key(plan.key.map(({ expression }) => expression));
    const filter = plan.filter === undefined ? js`` : js` || !${this.value(plan.filter)}.isTrue`;
    const updates = inSmallFunctions(
      blocks.map((block) => this.blockUpdate(block)),
      js`row`,
    );
    const update = compile(js`function update() {
if (${key}.length < 0${filter}) return;
const row = ${entities}.touch(${key});
${updates}}`);
    return js`${update}();`;
  }
}

export function generateGlue(tables: Table[], registers: Registers): Glue {
  const generator = new Generator(registers);
  const updates = tables.map((table) => generator.tableUpdate(table));
  return {
    evaluate: compile(js`function evaluate() {\n${inSmallFunctions(generator.steps, js``)}}`),
    apply: compile(js`function apply() {\n${inSmallFunctions(updates, js``)}}`),
  };
}
