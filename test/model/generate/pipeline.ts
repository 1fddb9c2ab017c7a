import type { ChainOp, DerivationNode, EventNode, FeatureNode, Node } from "../nodes.js";
import { durationMs } from "../time.js";
import { filter, randomChain } from "./chains.js";
import { eventSchema, FIELDS, scopeOf, type Scope } from "./events.js";
import { columnsOfType, randomExpression, SCALAR_TYPES, type ScalarType } from "./expressions.js";
import { FeatureMaker } from "./features.js";
import { times, type Random } from "./random.js";

export interface PipelineOptions {
  operators: string[];
  tables: number;
  featuresPerTable: number;
  /** Above 0 this also brings derived events and computed columns. */
  chainLengthMax: number;
  coldAfter: boolean;
  dedupe: boolean;
}

interface Stream {
  name: string;
  event: string;
  scope: Scope;
}

interface TableDraft {
  name: string;
  upstream: Stream;
  ops: ChainOp[];
  /** The chain's last column, kept apart so that a change can redefine it with the same type. */
  computed?: { type: ScalarType; input: Scope; expr: string };
  scope: Scope;
  keys: string[];
  maker: FeatureMaker;
  agg: Record<string, FeatureNode>;
}

/** Durations of one scale. Among them are buckets of 1 ms and windows that their buckets do not divide. */
const SCALES = [
  ["1ms", "7ms", "64ms", "65ms", "100ms"],
  ["130ms", "1s", "1000ms", "3s"],
  ["10s", "1m", "64s", "5m"],
  ["1h", "90m", "1d", "7d"],
];

/** A valid random pipeline that can go on changing. */
export class Pipeline {
  readonly durations: string[];
  readonly events: EventNode[];
  private readonly derived: DerivationNode[] = [];
  private readonly streams: Stream[];
  private tables: TableDraft[];
  private serial = 0;

  constructor(
    private readonly random: Random,
    private readonly options: PipelineOptions,
  ) {
    const names = Object.keys(FIELDS);
    this.durations = random.sample(random.pick(SCALES), 2);
    this.events = [this.makeEvent("Payment", names)];
    if (options.tables > 1)
      this.events.push(this.makeEvent("Visit", ["user", "id", ...random.sample(names, 8)]));
    this.streams = this.events.map((event) => ({
      name: event.name,
      event: event.name,
      scope: scopeOf(event),
    }));
    if (options.chainLengthMax > 0) times(random.int(0, 2), () => this.deriveEvent());
    this.tables = times(options.tables, (i) =>
      this.makeTable(i === 0 ? this.streams[0] : random.pick(this.streams)),
    );
  }

  /** The pipeline as it stands, unaffected by later changes. */
  nodes(): Node[] {
    const tables = this.tables.map(({ name, upstream, ops, computed, keys, agg }): DerivationNode => {
      const last: ChainOp[] = computed ? [{ op: "with_columns", exprs: { computed: computed.expr } }] : [];
      return {
        kind: "derivation",
        name,
        output_kind: "table",
        upstreams: [upstream.name],
        ops: [...ops, ...last, { op: "group_by", keys, agg }],
        table_primary_key: keys,
      };
    });
    return structuredClone([...this.events, ...this.derived, ...tables]);
  }

  tablesFedBy(event: string): string[] {
    return this.tables.filter(({ upstream }) => upstream.event === event).map(({ name }) => name);
  }

  /** Makes one edit of the kind that users make to a live pipeline. */
  change(): void {
    const { random } = this;
    const table = random.pick(this.tables);
    const event = random.pick(this.events);
    const features = Object.entries(table.agg);
    const [name, feature] = random.pick(features);
    const otherOperator = () => random.pick(this.options.operators.filter((op) => !op.includes(feature.op)));
    const computed = table.computed;
    random.weighted<unknown>(
      [4, () => this.addFeatures(table, random.int(1, 8))],
      [2, () => (table.agg[`twin${this.serial++}`] = feature)],
      [2, () => (table.agg[name] = table.maker.make(otherOperator()))],
      [2, () => this.changeCondition(table, name)],
      [features.length > 1 ? 2 : 0, () => delete table.agg[name]],
      [1, () => (table.agg = Object.fromEntries(random.sample(features, features.length)))],
      [1, () => this.tables.push(this.makeTable(random.pick(this.streams)))],
      [this.tables.length > 1 ? 1 : 0, () => (this.tables = this.tables.filter((other) => other !== table))],
      [1, () => (table.keys = this.pickKeys(table.scope))],
      [1, () => table.ops.unshift(filter(random, table.upstream.scope))],
      [computed ? 2 : 0, () => (computed!.expr = randomExpression(random, computed!.input, computed!.type))],
      [1, () => this.addOptionalField(event)],
      [
        this.options.coldAfter ? 2 : 0,
        () => (event.cold_after_ms = random.pick([null, this.idleMs(), this.idleMs()])),
      ],
      [event.dedupe_key ? 1 : 0, () => (event.dedupe_window_ms = this.idleMs())],
    );
  }

  private idleMs(): number {
    return durationMs(this.random.pick(this.durations)) * this.random.int(1, 2);
  }

  private makeEvent(name: string, fields: string[]): EventNode {
    const event: EventNode = { kind: "event", name, schema: eventSchema([...new Set(fields)]) };
    if (this.options.coldAfter && this.random.chance(0.8)) event.cold_after_ms = this.idleMs();
    if (this.options.dedupe && this.random.chance(0.8)) {
      Object.assign(event, { dedupe_key: "id", dedupe_window_ms: this.idleMs() });
    }
    return event;
  }

  private deriveEvent(): void {
    const upstream = this.random.pick(this.streams);
    const { ops, scope } = randomChain(this.random, upstream.scope, this.options.chainLengthMax);
    if (ops.length === 0) return;
    const name = `Derived${this.serial++}`;
    this.derived.push({ kind: "derivation", name, output_kind: "event", upstreams: [upstream.name], ops });
    this.streams.push({ name, event: upstream.event, scope });
  }

  private makeTable(upstream: Stream): TableDraft {
    const { random, options } = this;
    const { ops, scope } = randomChain(random, upstream.scope, options.chainLengthMax);
    let computed: TableDraft["computed"];
    if (options.chainLengthMax > 0) {
      const type = random.pick(SCALAR_TYPES);
      computed = { type, input: new Map(scope), expr: randomExpression(random, scope, type) };
      scope.set("computed", { type });
    }
    const maker = new FeatureMaker(random, scope, this.durations);
    const table = {
      name: `Table${this.serial++}`,
      upstream,
      ops,
      computed,
      scope,
      keys: this.pickKeys(scope),
      maker,
      agg: {},
    };
    this.addFeatures(table, options.featuresPerTable);
    return table;
  }

  /** Mostly columns with few values, so that each entity builds up a history. */
  private pickKeys(scope: Scope): string[] {
    const allowed = columnsOfType(scope, "str", "i64", "bool");
    const coarse = allowed.filter((name) => ["user", "shop", "account", "flag", "computed"].includes(name));
    return this.random.sample(
      this.random.chance(0.8) ? coarse : allowed,
      this.random.pick([0, 1, 1, 1, 1, 2, 3]),
    );
  }

  /** No operator comes round again until every one has had its turn. */
  private addFeatures(table: TableDraft, count: number): void {
    const order = this.random.sample(this.options.operators, Infinity);
    for (let i = 0; i < count; i++) {
      const op = order[i % order.length];
      table.agg[`${op}_${this.serial++}`] = table.maker.make(op);
    }
  }

  private changeCondition(table: TableDraft, name: string): void {
    const { op, params } = table.agg[name];
    const condition = `${params?.where ?? "true"} or ${randomExpression(this.random, table.scope, "bool")}`;
    table.agg[name] = { op, params: { ...params, where: condition } };
  }

  private addOptionalField(event: EventNode): void {
    const present = Object.keys(event.schema.fields);
    const missing = Object.keys(FIELDS).filter((name) => FIELDS[name].optional && !present.includes(name));
    event.schema = eventSchema([...this.random.sample(missing, 1), ...present]);
  }
}
