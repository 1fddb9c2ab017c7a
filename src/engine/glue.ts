/** Generates, for one event type, the code that computes its expressions and updates its tables. */
import { hashValue } from "../core/hash.js";
import { Kind } from "../core/value.js";
import type { Heap } from "../memory/heap.js";
import { INPUT_KINDS } from "../operators/operator.js";
import type { Scope } from "../operators/scope.js";
import { Header, Window } from "../operators/window.js";
import type { Expression } from "../pipeline/expression.js";
import type { Block, LiveState } from "./block.js";
import { type Code, compile, inSmallFunctions, js } from "./codegen.js";
import { Lookahead } from "./lookahead.js";
import { COMPARISONS, STEPS, Truth } from "./operations.js";
import type { Registers } from "./registers.js";
import type { Table } from "./table.js";

export interface Glue {
  /** Fills every register that the tables need from the decoded fields. It changes no state. */
  evaluate: () => void;
  apply: () => void;
  lookahead: Lookahead;
}

/** Deeper parts of a condition go through registers, which keeps every generated function small. */
const CONDITION_DEPTH_MAX = 2;
const LINE_SLOTS = 8;
const PREFETCHED_SLOTS_MIN = 3 * LINE_SLOTS;
const PREFETCHES_MAX = 32;
/** Where prefetched values go, since V8 drops a read whose value is unused. */
const SEEN = new Int32Array(1);

class Generator {
  /** Expressions are pure and cannot fail, so each distinct one simply runs once, before its users. */
  readonly steps: Code[] = [];
  private readonly registers: Registers;
  private readonly heap: Heap;
  /** How many states ask about each condition. */
  private readonly askers = new Map<string, number>();
  private readonly done = new Set<unknown>();

  constructor(registers: Registers, heap: Heap) {
    this.heap = heap;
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
      this.once(
        expression.id,
        () => js`${this.call(STEPS[expression.operation], expression.operands, register)};`,
      );
    }
    return register;
  }

  private call(callee: object, operands: readonly Expression[], ...before: Code[]): Code {
    const values = [...before, ...operands.map((operand) => this.value(operand))];
    return js`${callee}(${values.reduce((list, value) => js`${list}, ${value}`)})`;
  }

  /** Whether the expression is true. A comparison that only one state asks about is made on the spot. */
  private condition(expression: Expression, depth = 0): Code {
    if (
      expression.kind === "operation" &&
      this.askers.get(expression.id) === 1 &&
      depth <= CONDITION_DEPTH_MAX
    ) {
      const { operation, operands } = expression;
      const comparison = COMPARISONS[operation];
      if (comparison !== undefined) return js`${this.call(comparison, operands)} === ${Truth.True}`;
      if (operation === "and")
        return js`${this.condition(operands[0], depth + 1)} && ${this.condition(operands[1], depth + 1)}`;
    }
    return js`${this.value(expression)}.isTrue`;
  }

  noteCondition(expression: Expression): void {
    const askers = (this.askers.get(expression.id) ?? 0) + 1;
    this.askers.set(expression.id, askers);
    if (askers === 1 && expression.kind === "operation" && expression.operation === "and")
      for (const operand of expression.operands) this.noteCondition(operand);
  }

  key(parts: Expression[]): Code {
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
    const at = js`at + ${state.rowOffset}`;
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
    return js`if (${this.condition(plan.where)}) { ${update} }${miss}`;
  }

  /**
   * Reads each cache line of a wide row, and the start of each list that the updates will open. Back to back,
   * those misses overlap; inside the updates each would wait alone. It is worth an eighth in the fraud benchmark.
   */
  private prefetch(states: LiveState[], windows: Scope[], width: number): Code[] {
    if (width < PREFETCHED_SLOTS_MIN) return [];
    const peek = (slot: number) => js`seen ^= ${this.heap}.peek(f64[at + ${slot}] | 0) > 0;`;
    const lines = Array.from(
      { length: Math.ceil(width / LINE_SLOTS) },
      (_, line) => width - 1 - line * LINE_SLOTS,
    );
    const reads = [
      lines.toReversed().map((slot) => js`seen ^= f64[at + ${slot}] > 0;`),
      windows.map(
        ({ offset, span }) =>
          js`if (f64[at + ${offset + Header.OpenBucket}] !== ${span!}.current) ${peek(offset + Header.Closed)}`,
      ),
      states
        .filter(({ state }) => typeof state.slots[0] !== "string")
        .map(({ state }) => peek(state.rowOffset)),
    ].flatMap((group) => group.slice(0, PREFETCHES_MAX));
    return [
      js`${compile(js`function prefetch(f64, at) {\nlet seen = 0;\n${reads}${SEEN}[0] = seen;\n}`)}(f64, at);`,
    ];
  }

  private blockUpdate({ rows, scopes, states }: Block): Code {
    const windows = scopes.filter((scope) => scope instanceof Window && !scope.isRetired);
    const statements = [
      ...this.prefetch(states, windows, rows.width),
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

/** It serves the tables whose keys are plain fields, which can be had without decoding the others. */
function generateLookahead(all: Table[], registers: Registers, heap: Heap): Lookahead {
  const partsOf = ({ plan }: Table) => plan.key.map(({ expression }) => expression);
  const tables = all.filter((table) => partsOf(table).every(({ kind }) => kind === "field"));
  const generator = new Generator(registers, heap);
  for (const table of tables) generator.key(partsOf(table));
  return new Lookahead(
    tables,
    tables.flatMap(partsOf).map((part) => registers.value(part)),
    compile(js`function buildKeys() {\n${inSmallFunctions(generator.steps, js``)}}`),
  );
}

export function generateGlue(tables: Table[], registers: Registers, heap: Heap): Glue {
  const generator = new Generator(registers, heap);
  for (const { plan } of tables.flatMap(({ blocks }) => blocks.flatMap(({ states }) => states)))
    if (plan.where !== undefined) generator.noteCondition(plan.where);
  const updates = tables.map((table) => generator.tableUpdate(table));
  return {
    lookahead: generateLookahead(tables, registers, heap),
    evaluate: compile(js`function evaluate() {\n${inSmallFunctions(generator.steps, js``)}}`),
    apply: compile(js`function apply() {\n${inSmallFunctions(updates, js``)}}`),
  };
}
