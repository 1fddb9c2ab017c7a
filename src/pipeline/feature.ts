import { DURATION_FORM, parseDuration } from "../core/duration.js";
import { quote, quoteAll } from "../core/errors.js";
import { OPERATORS } from "../operators/catalog.js";
import type { Operator, ParamValues } from "../operators/operator.js";
import type { Param } from "../operators/params.js";
import { checkCondition, checkExpression, column, type Columns, type Expression } from "./expression.js";
import type { FeatureSpec } from "./payload.js";
import { located, refuse } from "./refusal.js";

export interface StatePlan {
  /** Equal for features that can share a state. */
  id: string;
  config: unknown;
  inputs: Expression[];
  where: Expression | undefined;
  /** Infinity unless the state is kept in buckets. */
  windowMs: number;
}

export interface FeaturePlan {
  name: string;
  operator: Operator;
  params: ParamValues<Record<string, Param<unknown>>>;
  /** The window as it was written, or "". */
  windowText: string;
  state: StatePlan;
  /** Equal for two definitions of a feature that give the same results. */
  meaning: string;
  type: string;
}

/** A feature's params. Each is taken once, and what is left over was not understood. */
class Params {
  private readonly given: Map<string, unknown>;
  private readonly known = new Set<string>();
  private readonly path: string;

  constructor(given: Map<string, unknown>, path: string) {
    this.given = given;
    this.path = `${path}.params`;
  }

  /** The first of these spellings that is given. */
  take(...spellings: (string | undefined)[]): { raw: unknown; path: string } {
    const names = spellings.filter((name) => name !== undefined);
    for (const name of names) this.known.add(name);
    const name = names.find((spelling) => this.given.has(spelling)) ?? names[0];
    return { raw: this.given.get(name), path: `${this.path}.${name}` };
  }

  takeText(code: string, ...spellings: (string | undefined)[]): { text: string | undefined; path: string } {
    const { raw, path } = this.take(...spellings);
    if (raw !== undefined && typeof raw !== "string") refuse(code, path, "expected a string");
    return { text: raw, path };
  }

  refuseUnknown(operator: Operator): void {
    const unknown = [...this.given.keys()].find((name) => !this.known.has(name));
    if (unknown === undefined) return;
    const reason = `${operator.name} has no param ${quote(unknown)}; it takes ${quoteAll(this.known)}`;
    refuse("aggregation_invalid_param", `${this.path}.${unknown}`, reason);
  }
}

function planWindow(operator: Operator, params: Params): { windowMs: number; windowText: string } {
  const code = operator.windowCode ?? "aggregation_invalid_window";
  const { text, path } = params.takeText(code, operator.windowAlias, "window");
  const use = operator.window;
  if (text === undefined) {
    if (use === "exact-required") refuse(code, path, `${operator.name} needs a window`);
  } else if (use === "none" || (use === "forever" && text !== "forever")) {
    refuse(code, path, `${operator.name} covers an entity's lifetime and takes no window`);
  }
  const windowMs = text === undefined || text === "forever" ? Infinity : parseDuration(text);
  if (windowMs === undefined)
    refuse(code, path, `a window is "forever", or ${DURATION_FORM}; not ${quote(text!)}`);
  return { windowMs, windowText: text ?? "" };
}

function planInputs(operator: Operator, params: Params, columns: Columns): Expression[] {
  const unknownField = "aggregation_unknown_field";
  const usable = (input: Expression, path: string): Expression => {
    const needsNumber = operator.input === "numeric" || operator.input === "point";
    if (needsNumber && (input.type === "str" || input.type === "bool" || input.type === "bytes")) {
      refuse(
        "schema_mismatch",
        path,
        `${operator.name} needs a number, and this is ${input.type}; cast it first`,
      );
    }
    return input;
  };
  const named = (name: string, path: string) =>
    usable(
      located(unknownField, path, () => column(columns, name)),
      path,
    );

  if (operator.input === "point") {
    return ["lat", "lon"].map((axis) => {
      const { text, path } = params.takeText(unknownField, `${axis}_field`, axis);
      return named(text ?? axis, path);
    });
  }
  if (operator.input === undefined && !operator.ignoresField) return [];
  const field = params.takeText(unknownField, "field");
  const input = field.text === undefined ? undefined : named(field.text, field.path);
  if (operator.ignoresField) return [];
  const { text: source, path } = params.takeText("invalid_expression", "expr");
  if (source === undefined)
    return [input ?? refuse(unknownField, field.path, `${operator.name} needs a field`)];
  if (input !== undefined) refuse("aggregation_invalid_param", path, "give either field or expr, not both");
  return [
    usable(
      located("invalid_expression", path, () => checkExpression(source, columns)),
      path,
    ),
  ];
}

const isPositiveSize = (raw: unknown): boolean =>
  Array.isArray(raw)
    ? raw.length > 0
    : typeof raw === "bigint"
      ? raw > 0
      : Number.isInteger(raw) && Number(raw) > 0;

function planOwnParams(
  operator: Operator,
  params: Params,
  unboundedPath: string | undefined,
): Record<string, unknown> {
  const values: Record<string, unknown> = {};
  for (const [name, param] of Object.entries(operator.params ?? {})) {
    const { raw, path } = params.take(name, param.alias);
    const reason = `${operator.name} needs ${name} to be ${param.expects}`;
    if (param.isSize && unboundedPath !== undefined && !isPositiveSize(raw)) {
      refuse("unbounded_op_in_lifetime_mode", unboundedPath, `${reason}, or its state would have no bound`);
    }
    values[name] = raw === undefined ? param.fallback : param.parse(raw);
    if (values[name] === undefined) refuse(param.code ?? "aggregation_invalid_param", path, reason);
  }
  return values;
}

/** `namedPath` is `path` with the table's name in it, as beava reports a missing size. */
export function planFeature(
  name: string,
  spec: FeatureSpec,
  columns: Columns,
  path: string,
  namedPath: string,
): FeaturePlan {
  const operator =
    OPERATORS.get(spec.op) ??
    refuse("aggregation_unknown_op", `${path}.op`, `unknown operator ${quote(spec.op)}`);
  const given = spec.params ?? new Map<string, unknown>();
  const params = new Params(given, path);
  const own = planOwnParams(
    operator,
    params,
    typeof given.get("window") === "string" ? undefined : namedPath,
  );
  const { windowMs, windowText } = planWindow(operator, params);
  const inputs = planInputs(operator, params, columns);
  const condition = params.takeText("aggregation_invalid_where", "where");
  const where = located("aggregation_invalid_where", condition.path, () =>
    condition.text === undefined ? undefined : checkCondition(condition.text, columns),
  );
  params.refuseUnknown(operator);

  const values = { ...own, windowMs, feature: name };
  const config = operator.config?.(values);
  const bucketedMs = operator.window === "bucketed" ? windowMs : Infinity;
  const source = [inputs.map((input) => input.id), where?.id];
  const id = JSON.stringify([operator.state.id, config, source, bucketedMs]);
  return {
    name,
    operator,
    params: values,
    windowText,
    state: { id, config, inputs, where, windowMs: bucketedMs },
    meaning: JSON.stringify([operator.name, own, source]),
    type: operator.returns.replace("T", inputs[0]?.type),
  };
}
