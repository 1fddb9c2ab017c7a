// The register payload as it goes over the wire.

export interface Params {
  field?: string;
  expr?: string;
  where?: string;
  window?: string;
  baseline_window?: string;
  sub_window?: string;
  half_life?: string;
  n?: number;
  k?: number;
  q?: number;
  sigma?: number;
  samples?: number;
  buckets?: number[];
  categories?: string[];
  max_categories?: number;
  expected_n?: number;
  capacity?: number;
  target_fpr?: number;
  fpr?: number;
  lat_field?: string;
  lon_field?: string;
  lat?: string;
  lon?: string;
}

export interface FeatureNode {
  op: string;
  params?: Params;
}

export type ChainOp =
  | { op: "filter"; expr: string }
  | { op: "select" | "drop"; fields: string[] }
  | { op: "rename"; mapping: Record<string, string> }
  | { op: "with_columns" | "map"; exprs: Record<string, string> }
  | { op: "cast"; type_map: Record<string, string> }
  | { op: "fillna"; defaults: Record<string, unknown> };

export interface GroupBy {
  op: "group_by";
  keys: string[];
  agg: Record<string, FeatureNode>;
}

export interface EventNode {
  kind: "event";
  name: string;
  schema: { fields: Record<string, string>; optional_fields?: string[] };
  cold_after_ms?: number | null;
  cold_after?: string;
  dedupe_key?: string | null;
  dedupe_window_ms?: number | null;
  dedupe_window?: string;
}

/** Either the full form, with `ops`, or the short table form, with `key` and `agg`. */
export interface DerivationNode {
  kind: "derivation";
  name: string;
  output_kind: "event" | "table";
  upstreams?: string[];
  ops?: (ChainOp | GroupBy)[];
  table_primary_key?: string[];
  key?: string[];
  agg?: Record<string, FeatureNode>;
}

export type Node = EventNode | DerivationNode;

export interface Registration {
  nodes: Node[];
  force?: boolean;
  partial?: boolean;
}

export type Fields = Record<string, unknown>;
export type KeyPart = string | number | bigint | boolean;
