/** What the console's page and its server side say to each other. The page imports these types and no code. */

/** Integers beyond 2^53 are bigints. */
export type Json = null | boolean | number | bigint | string | Json[] | { [key: string]: Json };
export type Row = Record<string, Json>;
/** The text of each key column. */
export type KeyParts = string[];
/** A sentence in which the user's own names and expressions stand apart. */
export type Words = (string | { code: string })[];

/** One second of traffic. Rates are per second; a latency is null if there was no such request. */
export interface Sample {
  at: number;
  events: number;
  reads: number;
  refusals: number;
  writeP50Ms: number | null;
  writeP99Ms: number | null;
  readP50Ms: number | null;
  readP99Ms: number | null;
  stateBytes: number;
  residentBytes: number;
}

export interface StorageStatus {
  /** Null if the system does not say. */
  freeDiskBytes: number | null;
  replayBytes: number;
  /** Null if no event is retained. */
  retainedBytes: number | null;
  meanSyncMs: number | null;
  holdsErased: boolean;
  /** Zero if there is no snapshot. */
  snapshotBytes: number;
  /** Null unless it was taken since the server started. */
  snapshotAt: number | null;
  snapshotMs: number;
  snapshotFailures: number;
  isSnapshotting: boolean;
}

/** Of a cluster node's status, what the page shows. */
export interface ClusterStatus {
  cluster: string;
  node: string;
  partition_count: number;
  nodes: {
    id: string;
    release: string;
    is_full: boolean;
    partitions: (Record<"partition" | "offset" | "lag" | "entities" | "bytes", number> & { state: string })[];
  }[];
  unserved: number[];
  /** This node's latest snapshot of any partition. */
  snapshots: { bytes: number; seconds: number; failures: number; holdsErased: boolean };
}

export interface Activity {
  samples: Sample[];
  events: number;
  reads: number;
  refusals: [code: string, count: number][];
  connections: number;
  memoryBytesMax: number;
  /** Why requests are refused, if they are. */
  trouble?: { code: string; reason: string };
  storage?: StorageStatus;
  cluster?: ClusterStatus;
}

export interface BackfillProgress {
  state: "replaying" | "committing" | "done" | "failed";
  featureCount: number;
  events: number;
  total: number;
  error?: { code: string; reason: string };
}

export interface Status {
  version: string;
  now: number;
  startedAt: number;
  registryVersion: number;
  needsToken: boolean;
  mayRead: boolean;
  mayWrite: boolean;
  /** The data listener's `ip:port`. */
  httpAddress?: string;
  /** A node lists and measures only the entities of its own partitions. */
  isClusterNode: boolean;
  /** The latest since the server started. */
  backfill?: BackfillProgress;
  /** Only for a token that may read. */
  activity?: Activity;
}

export interface FieldInfo {
  name: string;
  type: string;
  isOptional?: boolean;
}

export interface FeatureInfo {
  name: string;
  op: string;
  type: string;
  words: Words;
  /** The other features that read the same state. */
  sharesWith: string[];
}

export interface EventInfo {
  kind: "event";
  name: string;
  fields: FieldInfo[];
  isRetained: boolean;
  settings: Words[];
}

export interface DerivedInfo {
  kind: "derived";
  name: string;
  upstream: string;
  steps: Words[];
}

export interface TableInfo extends Omit<DerivedInfo, "kind"> {
  kind: "table";
  event: string;
  key: FieldInfo[];
  features: FeatureInfo[];
}

export type NodeInfo = EventInfo | DerivedInfo | TableInfo;

export interface TableSize {
  table: string;
  entities: number;
  sampled: number;
  bytes: number;
  keyBytes: number;
  featureBytes: [feature: string, bytes: number][];
}

/** Which of the server's engines, and which row of its table. */
export type Cursor = [engine: number, row: number];

export interface KeyPage {
  entities: number;
  keys: { key: KeyParts; lastEventAt: number }[];
  /** Null at the end. A page may be short, or empty, and still have a next. */
  next: Cursor | null;
}

export interface Effect {
  table: string;
  /** Null if the event has no key for this table. */
  key: KeyParts | null;
  isFilteredOut: boolean;
  before: Row;
  after: Row;
}

export interface Tried {
  isDuplicate: boolean;
  /** Absent unless the token may read, and the rows fit a reply. */
  effects?: Effect[];
}

/** Of the explain command's reply, what the page shows. */
export interface Explanation {
  /** The features that may depend on events that are not retained. */
  incomplete: string[];
  event_count: number;
  /** Newest first. */
  events: { time: number; fields: Row; fed: string[] }[];
}

/** Each is `POST /api/NAME`. */
export interface Api {
  status: { request: { since: number }; reply: Status };
  pipeline: { request: object; reply: { nodes: NodeInfo[] } };
  sizes: { request: object; reply: { tables: TableSize[] } };
  keys: { request: { table: string; cursor: Cursor; limit: number }; reply: KeyPage };
  get: { request: { table: string; key: KeyParts }; reply: Row };
  explain: { request: { table: string; key: KeyParts; limit: number }; reply: Explanation };
  try: { request: { event: string; data: Row }; reply: Tried };
}
