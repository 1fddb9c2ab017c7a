import { Chain } from "./chain.js";
import { evaluate } from "./evaluate.js";
import type { ExpectedRow } from "./expected.js";
import type { ChainOp, EventNode, FeatureNode, GroupBy, KeyPart, Params } from "./nodes.js";
import { History, type Sample } from "./operators/history.js";
import { FAMILIES, OPERATORS } from "./operators/index.js";
import { parse, type Expression } from "./parse.js";
import { durationMs } from "./time.js";
import { isScalar, type Row } from "./values.js";

interface Feature {
  node: FeatureNode;
  op: string;
  params: Params;
  where: Expression;
  inputs: Expression[];
  /** A feature keeps its history through a registration exactly when this stays the same. */
  meaning: string;
}

interface Entity {
  key: KeyPart[];
  lastMs: number;
  samples: Map<string, Sample[]>;
}

const entityId = (key: KeyPart[]) => JSON.stringify(key.map(String));

/** The expressions that a feature reads: none, one value, or a latitude and a longitude. */
export function inputsOf({ op, params = {} }: FeatureNode): Expression[] {
  if (op in FAMILIES.geo) {
    return [
      { column: params.lat_field ?? params.lat ?? "lat" },
      { column: params.lon_field ?? params.lon ?? "lon" },
    ];
  }
  if (op in FAMILIES.recency) return [];
  if (params.expr != null) return [parse(params.expr)];
  return params.field == null ? [] : [{ column: params.field }];
}

function planFeature(node: FeatureNode, chain: Chain): Feature {
  const op = node.op === "ema" ? "ewma" : node.op;
  const params = node.params ?? {};
  const [where, inputs] = [parse(params.where ?? "true"), inputsOf(node)];
  const { n, k, q, sigma, samples, buckets, categories, max_categories } = params;
  const meaning = JSON.stringify([
    op,
    [where, ...inputs].map((e) => chain.meaningOf(e)),
    [params.baseline_window ?? params.window, params.sub_window, params.half_life].map(durationMs),
    [n, k, q, sigma, samples, buckets, categories, max_categories],
    [params.expected_n ?? params.capacity, params.target_fpr ?? params.fpr],
  ]);
  return { node, op, params, where, inputs, meaning };
}

/** One table: its definition, and every event that has reached each of its entities. */
export class Table {
  readonly features = new Map<string, Feature>();
  readonly keyColumns: string[];
  private entities = new Map<string, Entity>();
  private readonly chain: Chain;
  private readonly coldAfterMs: number;
  /** Which events reach which entity. When this changes, the whole table starts again. */
  private readonly routing: string;

  constructor(
    readonly source: EventNode,
    ops: ChainOp[],
    { keys, agg }: GroupBy,
  ) {
    this.chain = new Chain(source.schema.fields, ops);
    this.keyColumns = keys;
    this.coldAfterMs = keys.length === 0 ? Infinity : (source.cold_after_ms ?? durationMs(source.cold_after));
    const keyMeanings = keys.map((column) => this.chain.meaningOf({ column }));
    this.routing = JSON.stringify([source.name, this.chain.filters, keyMeanings]);
    for (const [name, node] of Object.entries(agg)) this.features.set(name, planFeature(node, this.chain));
  }

  /** The features whose history would not carry over into `next`. */
  lostIn(next: Table | undefined): string[] {
    const survives = (name: string, { meaning }: Feature) =>
      next?.routing === this.routing && next.features.get(name)?.meaning === meaning;
    return [...this.features].filter(([name, feature]) => !survives(name, feature)).map(([name]) => name);
  }

  /** Takes over the entities of `old`, unless no feature survives. One that has gone cold stays gone. */
  inherit(old: Table, now: number): void {
    const lost = old.lostIn(this);
    if (lost.length === old.features.size) return;
    this.entities = old.entities;
    for (const entity of this.entities.values()) {
      if (!old.warmEntity(entity.key, now)) entity.lastMs = -Infinity;
      for (const name of lost) entity.samples.delete(name);
    }
  }

  /** The entity that an event reaches and the row it arrives as, or null if the table ignores the event. */
  route(event: Row): { key: KeyPart[]; row: Row } | null {
    const row = this.chain.run(event);
    const key = this.keyColumns.map((column) => row?.get(column) ?? null);
    return row && key.every(isScalar) ? { key, row } : null;
  }

  record(key: KeyPart[], row: Row, t: number): void {
    const samples = this.warmEntity(key, t)?.samples ?? new Map<string, Sample[]>();
    this.entities.set(entityId(key), { key, lastMs: t, samples });
    for (const [name, { where, inputs }] of this.features) {
      const values = inputs.map((input) => evaluate(input, row));
      const x = values.length > 1 ? values : (values[0] ?? null);
      if (!samples.has(name)) samples.set(name, []);
      samples.get(name)!.push({ t, matched: evaluate(where, row) === true, x });
    }
  }

  read(key: KeyPart[], now: number, names = [...this.features.keys()], fill = false): ExpectedRow {
    const entity = this.warmEntity(key, now);
    if (!entity && !fill) return {};
    return Object.fromEntries(
      names.map((name) => {
        const { op, params } = this.features.get(name)!;
        return [name, OPERATORS[op](new History(entity?.samples.get(name) ?? [], params, now))];
      }),
    );
  }

  /** The key of every entity that an event has reached, cold ones included. */
  keys(): KeyPart[][] {
    return [...this.entities.values()].map(({ key }) => key);
  }

  samplesOf(key: KeyPart[], feature: string): Sample[] {
    return this.entities.get(entityId(key))?.samples.get(feature) ?? [];
  }

  warmEntity(key: KeyPart[], now: number): Entity | undefined {
    const entity = this.entities.get(entityId(key));
    return entity && entity.lastMs > -Infinity && now - entity.lastMs <= this.coldAfterMs
      ? entity
      : undefined;
  }
}
