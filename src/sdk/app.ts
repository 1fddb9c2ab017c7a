/// <reference lib="esnext.disposable" preserve="true" />
import type { AnyEvent, BodyOf } from "./authoring/event.js";
import type { Declaration, RawNode } from "./authoring/nodes.js";
import type { Plain } from "./authoring/stream.js";
import type { KeyOf, KeyPart, RowOf, Table } from "./authoring/table.js";

export interface CallOptions {
  /** Rejects the call with the signal's reason. A write that was already sent may still be applied. */
  signal?: AbortSignal;
  /** The deadline of this call, instead of the client's. */
  timeoutMs?: number;
}

export interface RegisterOptions extends CallOptions {
  /** Allows changes that discard state. */
  force?: boolean;
  /** Checks the declarations and reports what would change, but changes nothing. */
  dryRun?: boolean;
  /** Makes these declarations the whole pipeline, so that every other node is removed. Needs `force`. */
  prune?: boolean;
  /**
   * Computes new and changed features from the retained events (see `keepEventsFor`), and resolves once they are
   * served. `timeoutMs` then applies to each look at its progress, and `signal` ends only the waiting.
   */
  backfill?: boolean;
  /** Told a few times a second how far the backfill is. */
  onProgress?: (progress: Backfill) => void;
}

export interface Backfill {
  state: "replaying" | "committing" | "done";
  /** The features that it computes, as `Table.feature`. */
  features: string[];
  /** Every event from this time on, in epoch milliseconds, is retained; null if all are that there ever were. */
  retainedFrom: number | null;
  /** How many events have been replayed, of at most `total`. */
  events: number;
  total: number;
  /** Those of them with a text that is too long for how the new features use it. */
  skipped: number;
}

/** One difference between the declarations and what is registered, such as `new_agg` or `window_change`. */
export interface Change {
  kind: string;
  [detail: string]: unknown;
}

export interface Diff {
  additive: Change[];
  destructive: Change[];
  /** The nodes that are registered just as they were declared. */
  alreadyPresent: string[];
  /** The features that lose their state, as `Table.feature`. */
  reset: string[];
}

export interface Registration extends Diff {
  registryVersion: number;
  /** Present if any feature was backfilled. */
  backfill?: Backfill;
}

export interface ExplainOptions extends CallOptions {
  /** A date or epoch milliseconds; the present unless given. */
  at?: Date | number;
  /** How many events to give, at most 1,000. 100 unless given. */
  limit?: number;
}

export interface Explanation<Row = Record<string, unknown>> {
  /** Times are epoch milliseconds. */
  at: number;
  /** The features as the retained events up to `at` make them. */
  features: Row;
  /** What `get` gave at the same instant; absent if `at` was given. */
  served?: Row;
  /** Whether retention covers all that the features depend on; if not, `incomplete` names those in doubt. */
  complete: boolean;
  incomplete: (keyof Row & string)[];
  /** Every event from this time on was looked at; null if all were that there ever were. */
  retainedFrom: number | null;
  /** How many events of the entity are retained up to `at`. */
  eventCount: number;
  /** The latest of those, newest first, each with the features that count it. */
  events: { time: number; fields: Record<string, unknown>; fed: (keyof Row & string)[] }[];
}

export interface Erasure {
  /** How many rows were removed, in all and from each table. */
  erased: number;
  tables: Record<string, number>;
}

export interface Pipeline {
  registryVersion: number;
  nodes: RawNode[];
  tables: Record<
    string,
    {
      event: string;
      key: { name: string; type: string }[];
      features: Record<string, { op: string; type: string }>;
    }
  >;
}

export interface Ack {
  /** Whether the event's `dedupeKey` had been seen, so that this push changed nothing. */
  readonly duplicate: boolean;
}

export interface BatchAck {
  count: number;
  /** How many of those changed nothing, since their `dedupeKey` had been seen. */
  duplicates: number;
}

export interface PushAndGetOptions extends CallOptions {
  /** Whether the rows include this event (`"after"`, the default) or not. */
  read?: "before" | "after";
}

export interface ReadOptions extends CallOptions {
  /** Lets a cluster's node answer from state up to this old, without asking Kafka. One server is never behind. */
  maxStalenessMs?: number;
}

export interface GetOptions<Name> extends ReadOptions {
  /** Reads only these features. */
  features?: readonly Name[];
}

type TableOver<Event> = Event extends AnyEvent ? Table<string, unknown, unknown, Event["name"]> : Table;
type NameOf<T> = T extends Table ? T["name"] : T & string;
type FeatureOf<T extends Table | string> = keyof RowOf<T> & string;
type RowWith<T extends Table | string, Name extends FeatureOf<T>> = Plain<Pick<RowOf<T>, Name>>;

/**
 * A Freshet engine, from `connect` or `open`. Calls take effect in the order in which they are made.
 * An event or table can also be given by name; its fields and rows are then untyped.
 */
export interface App extends AsyncDisposable {
  /**
   * Registers events and tables, and the events that the tables read. Other nodes are left alone.
   * @example await app.register(Payer, Card);
   */
  register(...declarations: (Declaration | RawNode)[]): Promise<Registration>;
  /** @example const { destructive } = await app.register([Payer], { dryRun: true }); */
  register(
    declarations: readonly (Declaration | RawNode)[],
    options: RegisterOptions & { dryRun: true },
  ): Promise<Diff>;
  /** @example await app.register([Payer], { backfill: true }); */
  register(
    declarations: readonly (Declaration | RawNode)[],
    options?: RegisterOptions & { dryRun?: false },
  ): Promise<Registration>;

  /**
   * Pushes one event. Every later read reflects it.
   * @example await app.push(Payment, { user_id: "u1", status: "ok", amount: 42 });
   */
  push<Event extends AnyEvent | string>(
    event: Event,
    body: BodyOf<Event>,
    options?: CallOptions,
  ): Promise<Ack>;

  /**
   * Pushes all of these events or none. The path of an error starts with `bodies[i]`.
   * @example await app.pushMany(Payment, payments);
   */
  pushMany<Event extends AnyEvent | string>(
    event: Event,
    bodies: readonly BodyOf<Event>[],
    options?: CallOptions,
  ): Promise<BatchAck>;

  /**
   * Pushes one event and reads its own entities' rows, with no other event in between.
   * @example const { features } = await app.pushAndGet(Payment, payment, [Payer]); // features.Payer
   */
  pushAndGet<Event extends AnyEvent | string, const T extends TableOver<Event> | string>(
    event: Event,
    body: BodyOf<Event>,
    tables: readonly T[],
    options?: PushAndGetOptions,
  ): Promise<Ack & { features: { [Each in T as NameOf<Each>]: RowOf<Each> } }>;

  /**
   * Reads one entity's row. An entity that has had no events gives each feature's empty value.
   * @example const { has_paid } = await app.get(Payer, "u1");
   */
  get<T extends Table | string, Name extends FeatureOf<T> = FeatureOf<T>>(
    table: T,
    key: KeyOf<T>,
    options?: GetOptions<Name>,
  ): Promise<RowWith<T, Name>>;
  /**
   * Reads the one row of a table whose key is `[]`.
   * @example const { top_merchants } = await app.get(Totals);
   */
  get<T extends Table<string, readonly []> | string>(table: T): Promise<RowOf<T>>;

  /**
   * Reads many rows of one table at the same instant.
   * @example const [first, second] = await app.batchGet(Payer, ["u1", "u2"]);
   */
  batchGet<T extends Table | string, Name extends FeatureOf<T> = FeatureOf<T>>(
    table: T,
    keys: readonly KeyOf<T>[],
    options?: GetOptions<Name>,
  ): Promise<RowWith<T, Name>[]>;
  /**
   * Reads rows of several tables at the same instant.
   * @example const [payer, card] = await app.batchGet([[Payer, "u1"], [Card, "c7"]]);
   */
  batchGet<const Tables extends readonly (Table | string)[]>(
    requests: { [Index in keyof Tables]: readonly [Tables[Index], NoInfer<KeyOf<Tables[Index]>>] },
    options?: ReadOptions,
  ): Promise<{ -readonly [Index in keyof Tables]: RowOf<Tables[Index]> }>;

  /**
   * Gives an entity's features at some time, and the retained events behind them. Its event needs `keepEventsFor`.
   * It holds up no other call, so it may also reflect some that are made after it.
   * @example const { features, events } = await app.explain(Payer, "u1", { at: new Date("2026-03-01") });
   */
  explain<T extends Table | string>(
    table: T,
    key: KeyOf<T>,
    options?: ExplainOptions,
  ): Promise<Explanation<RowOf<T>>>;

  /**
   * Removes an entity from every table that is keyed by the column, alone or with others, and the retained events
   * that name it. What its events added to other entities' rows stays.
   * @example const { erased } = await app.erase("user_id", "u1");
   */
  erase(column: string, value: KeyPart, options?: CallOptions): Promise<Erasure>;

  /**
   * Describes everything that is registered.
   * @example const names = Object.keys((await app.pipeline()).tables);
   */
  pipeline(options?: CallOptions): Promise<Pipeline>;

  /**
   * Checks that the engine answers.
   * @example await app.ping({ timeoutMs: 500 });
   */
  ping(options?: CallOptions): Promise<{ registryVersion: number }>;

  /**
   * Drops all state and all registrations. A server allows it only with `--test-mode`.
   * @example afterEach(() => app.reset());
   */
  reset(options?: CallOptions): Promise<void>;

  /**
   * Waits for the calls under way, then lets go of the connection or the data directory.
   * @example await app.close(); // Or: await using app = bv.connect(url);
   */
  close(): Promise<void>;
}
