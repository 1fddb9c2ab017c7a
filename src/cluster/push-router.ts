/** Checks pushes against the catalog, and gives each event to every partition that one of its keys is in. */
import { Opcode } from "../codec/frame.js";
import { FreshetError } from "../core/errors.js";
import type { Engine } from "../engine/engine.js";
import type { Inspector } from "../engine/pushes.js";
import type { Source } from "../engine/source.js";
import { COMMANDS, Effect } from "../server/command-table.js";
import { BatchSplitter, beginList } from "./batch-splitter.js";
import type { Context } from "./context.js";
import type { Holdings } from "./holdings.js";
import { partitionOf } from "./partitioning.js";
import type { Partitions } from "./partitions.js";
import { type Part, type Request, Shares } from "./shares.js";
import { Targets } from "./targets.js";

export interface RoutedPush {
  opcode: number;
  parts: Part[];
  /** False only if it is known to have no dedupe id. */
  mayBeDuplicate: boolean;
  /** For each table that it reads, which of the parts has its row. */
  rows: [table: string, part: number][] | undefined;
  /** Of a batch: how many events it has and, if each went as a push of its own, the event of each part. */
  batch: { count: number; events: number[] | undefined } | undefined;
}

/** Room in a share beyond an even part of the run, so that it seldom has to grow. */
const SHARE_SLACK = 1.25;

const isBatch = (opcode: number): boolean => COMMANDS.get(opcode)!.effect === Effect.Batch;

export class PushRouter {
  private readonly context: Context;
  private readonly engine: Engine;
  private readonly partitions: Partitions;
  private readonly holdings: Holdings;
  private readonly splitter: BatchSplitter;
  private known = { version: -1, targets: new Map<Source, Targets>() };

  // The run being routed.
  private shares = new Shares();
  private fullHolders = new Map<number, string | undefined>();
  private keyless: number | undefined = undefined;

  // The push being routed.
  private targets!: Targets;
  private reached: number[] = [];
  private rows: [table: string, partition: number][] | undefined = undefined;
  private readonly extent = { name: "", start: 0, end: 0 };

  constructor(context: Context, partitions: Partitions, holdings: Holdings) {
    this.context = context;
    this.engine = context.catalog.engine;
    this.partitions = partitions;
    this.holdings = holdings;
    this.splitter = new BatchSplitter(partitions.count);
  }

  route(
    bytes: Uint8Array,
    requests: Request[],
    mayRead: boolean,
  ): { pushes: (RoutedPush | FreshetError)[]; shares: Shares } {
    const { engine, partitions } = this;
    if (this.known.version !== engine.version) this.known = { version: engine.version, targets: new Map() };
    this.shares = new Shares(Math.ceil((SHARE_SLACK * bytes.length) / partitions.count));
    this.fullHolders = new Map();
    this.keyless = undefined;
    engine.pushes.readBack.isAllowed = mayRead;
    const pushes = requests.map((request) => {
      try {
        if (partitions.count === 1) return this.routeWhole(bytes, request);
        return isBatch(request.opcode) ? this.routeBatch(bytes, request) : this.routePush(bytes, request);
      } catch (error) {
        if (error instanceof FreshetError) return error;
        throw error;
      }
    });
    return { pushes, shares: this.shares };
  }

  private check(bytes: Uint8Array, { start, end }: Request, inspector: Inspector): void {
    const { engine } = this;
    engine.pushes.inspector = inspector;
    engine.apply(bytes, start, end);
  }

  private routeWhole(bytes: Uint8Array, request: Request): RoutedPush {
    const { opcode, start, end } = request;
    const { extent, engine } = this;
    this.check(bytes, request, this.inspectExtent);
    // With every entity at hand, it can tell the events that need no more memory from those that do.
    const replica = this.fullHolderOf(0) === undefined ? undefined : this.holdings.serving(0);
    replica?.state.refuseGrowth(bytes, start, end);
    this.admit(0, end - start, replica !== undefined);
    const share = this.shares.of(0);
    const batch = isBatch(opcode) ? { count: engine.pushes.count, events: undefined } : undefined;
    if (opcode === Opcode.PushBatch && batch!.count > 0) {
      // Out of its envelope, a batch can be applied without being read through first.
      const endList = beginList(
        share.sink,
        engine.payload(bytes, start, end).format,
        Buffer.from(extent.name),
        batch!.count,
      );
      share.sink.append(bytes, extent.start, extent.end);
      endList();
    } else share.sink.append(bytes, start, end);
    return { opcode, parts: [share.added()], mayBeDuplicate: true, rows: undefined, batch };
  }

  private readonly inspectExtent: Inspector = (source, _, index, start, end) => {
    const { extent } = this;
    extent.end = end;
    if (index > 0) return;
    extent.name = source.plan.name;
    extent.start = start;
  };

  private routePush(bytes: Uint8Array, request: Request): RoutedPush {
    const { opcode, start, end } = request;
    this.check(bytes, request, this.inspectPush);
    const { reached } = this;
    for (const partition of reached) this.admit(partition, end - start);
    return {
      opcode,
      parts: reached.map((partition) => this.shares.of(partition).add(bytes, start, end)),
      mayBeDuplicate: this.targets.source.dedupe !== undefined,
      rows: this.rows?.map(([table, partition]) => [table, Math.max(0, reached.indexOf(partition))]),
      batch: undefined,
    };
  }

  private readonly inspectPush: Inspector = (source, wanted) => {
    const { count } = this.partitions;
    const targets = this.useTargetsOf(source);
    const reached = (this.reached = targets.found.slice(0, targets.find()));
    this.rows = wanted?.map(({ plan, key }) => [plan.name, key.length < 0 ? -1 : partitionOf(key, count)]);
    for (const [, partition] of this.rows ?? [])
      if (partition >= 0 && !reached.includes(partition)) reached.push(partition);
    if (reached.length === 0) reached.push(this.keylessPartition());
  };

  /**
   * Each partition gets its events as one batch. Those with dedupe ids go as pushes of their own, in the same record,
   * since an event is a duplicate only if all of its partitions say so.
   */
  private routeBatch(bytes: Uint8Array, request: Request): RoutedPush {
    const { opcode, start, end } = request;
    const { splitter, shares, engine } = this;
    this.check(bytes, request, this.inspectItem);
    const { count } = engine.pushes;
    const routed = (parts: Part[], events?: number[]) => ({
      opcode,
      parts,
      mayBeDuplicate: true,
      rows: undefined,
      batch: { count, events },
    });
    if (count === 0) {
      this.admit(this.keylessPartition(), end - start);
      return routed([shares.of(this.keylessPartition()).add(bytes, start, end)]);
    }
    const { name, source } = this.targets;
    const hasDedupe = source.dedupe !== undefined;
    for (const partition of splitter.partitions)
      this.admit(partition, splitter.sizeOf(partition, name, hasDedupe));
    const batch = engine.payload(bytes, start, end);
    if (!hasDedupe) return routed(splitter.writeBatches(shares, batch, name));
    const { parts, events } = splitter.writePushes(shares, batch, name);
    return routed(parts, events);
  }

  private readonly inspectItem: Inspector = (source, _, index, start, end) => {
    const { splitter } = this;
    if (index === 0) splitter.begin();
    const targets = index === 0 ? this.useTargetsOf(source) : this.targets;
    const count = targets.find();
    if (count === 0) splitter.note(this.keylessPartition(), index, start, end);
    for (let at = 0; at < count; at++) splitter.note(targets.found[at], index, start, end);
  };

  private useTargetsOf(source: Source): Targets {
    const { targets } = this.known;
    if (!targets.has(source))
      targets.set(source, new Targets(source, this.engine.registry.runtime.heap, this.partitions.count));
    return (this.targets = targets.get(source)!);
  }

  /** An event that feeds no table is committed all the same. */
  private keylessPartition(): number {
    return (this.keyless ??= this.partitions.any());
  }

  private fullHolderOf(partition: number): string | undefined {
    const { fullHolders, partitions } = this;
    if (!fullHolders.has(partition)) {
      partitions.checkServed(partition);
      fullHolders.set(partition, partitions.fullHolderOf(partition));
    }
    return fullHolders.get(partition);
  }

  /** Throws unless the partition can take this many more bytes. */
  private admit(partition: number, size: number, needsNoMemory = false): void {
    const fullHolder = this.fullHolderOf(partition);
    if (fullHolder !== undefined && !needsNoMemory) {
      const reason = `node ${fullHolder}, which holds partition ${partition}, is at its memory limit`;
      throw new FreshetError("memory_limit", reason, { status: 507 });
    }
    const { name, settings } = this.context.data;
    if (size + this.shares.bytesFor(partition) <= settings.recordBytesMax) return;
    const reason = `one partition's part of this would pass the max.message.bytes of ${name}; send less at once`;
    throw new FreshetError("batch_too_large", reason, { status: 413 });
  }
}
