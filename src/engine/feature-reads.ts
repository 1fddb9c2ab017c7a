/** The older reads, which name a feature and no table. */
import type { Tree } from "../codec/tree.js";
import { FreshetError, quote, quoteAll } from "../core/errors.js";
import { Label, type Output } from "../core/output.js";
import { Value } from "../core/value.js";
import { Key } from "../memory/key.js";
import { isRecord } from "../pipeline/payload.js";
import { keyFromScalar, wrongKeyShape } from "./read-key.js";
import type { Registry } from "./registry.js";
import { invalidRequest } from "./request.js";
import { Selection } from "./selection.js";
import type { Table } from "./table.js";

export const KEY_FEATURE_PAIRS_MAX = 10_000;
const VALUE = new Label("value");

interface Found {
  table: Table;
  selection: Selection;
}

function strings(request: Tree, name: string): string[] {
  const list = isRecord(request) ? request[name] : undefined;
  if (Array.isArray(list) && list.every((item) => typeof item === "string")) return list;
  throw invalidRequest(name, `${name} must be a list of strings`);
}

export class FeatureReads {
  private readonly registry: Registry;
  private readonly key: Key;

  constructor(registry: Registry, seed: Int32Array) {
    this.registry = registry;
    this.key = new Key(seed);
  }

  private find(name: string): Found | undefined {
    const tables = [...this.registry.tables.values()].filter(({ plan }) => plan.features.has(name));
    if (tables.length > 1) {
      const owners = quoteAll(tables.map(({ plan }) => plan.name));
      throw new FreshetError(
        "ambiguous_feature",
        `${owners} all have a feature ${quote(name)}; read it by its table`,
      );
    }
    const [table] = tables;
    return table && { table, selection: new Selection([table.features.get(Value.of(name))!]) };
  }

  /** The key's row: -1 if it has none, and undefined if the key does not fit the table. */
  private rowOf(table: Table, key: string): number | undefined {
    return keyFromScalar(this.key, Value.of(key), table.plan.key.length) ? table.rowOf(this.key) : undefined;
  }

  /** One feature as `{"value":..}` or, if no feature has the name, a table's whole row. */
  getByName(name: string, key: string, out: Output): void {
    const feature = this.find(name);
    const table = feature?.table ?? this.registry.tables.get(name);
    if (table === undefined) throw featureNotFound(name, 404);
    const row = this.rowOf(table, key);
    if (row === undefined) throw wrongKeyShape(table);
    if (row < 0)
      throw new FreshetError("key_not_found", `${table.plan.name} has no such entity`, { status: 404 });
    if (feature === undefined) return table.all.writeRow(row, out);
    out.beginMap(1);
    out.label(VALUE);
    feature.selection.write(row, out, false);
    out.endMap();
  }

  /** `{key: {feature: value}}` for a list of `keys`, and one `feature` or a list of `features`. */
  getKeys(request: Tree, isOneFeature: boolean, out: Output): void {
    const keys = strings(request, "keys");
    const { feature } = request as Record<string, Tree>;
    if (isOneFeature && typeof feature !== "string")
      throw invalidRequest("feature", "feature must be a name");
    const names = isOneFeature ? [feature as string] : strings(request, "features");
    if (keys.length * names.length > KEY_FEATURE_PAIRS_MAX || names.length > KEY_FEATURE_PAIRS_MAX) {
      throw new FreshetError("batch_too_large", `keys times features may be ${KEY_FEATURE_PAIRS_MAX}`, {
        status: 413,
      });
    }
    const features = [...new Set(names)].map((name) => {
      const found = this.find(name);
      if (found === undefined) throw featureNotFound(name, 400);
      return found;
    });
    const entities = [...new Set(keys)]
      .map((key) => {
        const rows = features.map(({ table, selection }) => ({
          selection,
          row: this.rowOf(table, key) ?? -1,
        }));
        return { key, rows: rows.filter(({ row }) => row >= 0) };
      })
      .filter(({ rows }) => rows.length > 0);
    out.beginMap(entities.length);
    for (const { key, rows } of entities) {
      out.key(Value.of(key));
      out.beginMap(rows.length);
      for (const { selection, row } of rows) selection.write(row, out, true);
      out.endMap();
    }
    out.endMap();
  }
}

const featureNotFound = (name: string, status: number): FreshetError =>
  new FreshetError("feature_not_found", `no table has a feature ${quote(name)}`, { status });
