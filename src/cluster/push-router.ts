/** Checks pushes against the catalog, and gives each event to every partition that one of its keys is in. */
import { beginFrame, endFrame, Frame } from "../codec/frame.js";
import type { Reader } from "../codec/reader.js";
import { FreshetError } from "../core/errors.js";
import { hashValue } from "../core/hash.js";
import { Kind, type Value } from "../core/value.js";
import { Internal } from "../engine/command.js";
import type { Engine } from "../engine/engine.js";
import type { Glue } from "../engine/glue.js";
import type { Inspector } from "../engine/pushes.js";
import type { Source } from "../engine/source.js";
import type { Table } from "../engine/table.js";
import { COMMANDS, Effect } from "../server/command-table.js";
import type { Context } from "./context.js";
import type { Holdings } from "./holdings.js";
import { partitionOf } from "./partitioning.js";
import type { Partitions } from "./partitions.js";
import { type Part, type Request, Shares } from "./shares.js";
import { writeList } from "./splice.js";

export interface RoutedPush {
  opcode: number;
  /** A single push's come by partition, lowest first. */
  parts: Part[];
  hasDedupe: boolean;
  /** For each table that it reads, which of the parts has its row. */
  rows: [table: string, part: number][] | undefined;
  /** Of a batch: how many events it has and, if each went as a push of its own, the event of each part. */
  batch: { count: number; events: number[] | undefined } | undefined;
}

/** A key of an event, and the filters of the tables that have it. Undefined if one of them has none. */
interface KeyUse {
  key: Table["key"];
  filters: Value[] | undefined;
}

/** The frame's header, and the length of the event's name. */
const NAMED_FRAME_BYTES = Frame.HeaderBytes + 2;

const ignore: Inspector = () => {};

function keyUsesOf({ tables, registers }: Source): KeyUse[] {
  return [...new Set(tables.map(({ key }) => key))].map((key) => {
    const filters = tables.filter((table) => table.key === key).map(({ plan }) => plan.filter);
    return {
      key,
      filters: filters.includes(undefined) ? undefined : filters.map((filter) => registers.value(filter!)),
    };
  });
}

export class PushRouter {
  private readonly context: Context;
  private readonly engine: Engine;
  private readonly partitions: Partitions;
  private readonly holdings: Holdings;
  /** A registration makes new glue for every event. */
  private readonly keyUses = new WeakMap<Glue, KeyUse[]>();

  // The run being routed.
  private shares = new Shares();
  private fullHolders = new Map<number, string | undefined>();

  // The push being routed.
  private source!: Source;
  private rows: [table: string, partition: number][] | undefined = undefined;
  /** The partitions of the latest event. */
  private readonly targets: number[] = [];
  /** For each partition: the index, start and end of each event of a batch that goes there. */
  private spans: (number[] | undefined)[] = [];

  constructor(context: Context, partitions: Partitions, holdings: Holdings) {
    this.context = context;
    this.engine = context.catalog.engine;
    this.partitions = partitions;
    this.holdings = holdings;
  }

  route(
    bytes: Uint8Array,
    requests: Request[],
    mayRead: boolean,
  ): { pushes: (RoutedPush | FreshetError)[]; shares: Shares } {
    this.shares = new Shares();
    this.fullHolders = new Map();
    this.engine.pushes.readBack.isAllowed = mayRead;
    const pushes = requests.map((request) => {
      try {
        return this.partitions.count === 1
          ? this.routeWhole(bytes, request)
          : this.routeByKeys(bytes, request);
      } catch (error) {
        if (error instanceof FreshetError) return error;
        throw error;
      }
    });
    for (const { registers } of this.engine.registry.sources.values()) registers.letGo();
    return { pushes, shares: this.shares };
  }

  private check(bytes: Uint8Array, { start, end }: Request, inspector: Inspector): void {
    const { engine } = this;
    engine.pushes.inspector = inspector;
    engine.apply(bytes, start, end);
  }

  private routeWhole(bytes: Uint8Array, request: Request): RoutedPush {
    const { opcode, start, end } = request;
    this.check(bytes, request, ignore);
    // With every entity at hand, it can tell the events that need no more memory from those that do.
    const replica = this.fullHolderOf(0) === undefined ? undefined : this.holdings.serving(0);
    replica?.state.refuseGrowth(bytes, start, end);
    this.admit(0, end - start, replica !== undefined);
    const batch = isBatch(opcode) ? { count: this.engine.pushes.count, events: undefined } : undefined;
    return {
      opcode,
      parts: [this.shares.of(0).add(bytes, start, end)],
      hasDedupe: true,
      rows: undefined,
      batch,
    };
  }

  private routeByKeys(bytes: Uint8Array, request: Request): RoutedPush {
    const { opcode, start, end } = request;
    if (isBatch(opcode)) return this.routeBatch(bytes, request);
    this.check(bytes, request, this.inspectPush);
    const { targets } = this;
    for (const partition of targets) this.admit(partition, end - start);
    return {
      opcode,
      parts: targets.map((partition) => this.shares.of(partition).add(bytes, start, end)),
      hasDedupe: this.source.dedupe !== undefined,
      rows: this.rows?.map(([table, partition]) => [table, Math.max(0, targets.indexOf(partition))]),
      batch: undefined,
    };
  }

  private readonly inspectPush: Inspector = (source, wanted) => {
    const { targets, partitions } = this;
    this.findTargets((this.source = source));
    this.rows = wanted?.map(({ plan, key }) => [
      plan.name,
      key.length < 0 ? -1 : partitionOf(key, partitions.count),
    ]);
    for (const [, partition] of this.rows ?? [])
      if (partition >= 0 && !targets.includes(partition)) targets.push(partition);
    if (targets.length > 1) targets.sort((a, b) => a - b);
  };

  private readonly inspectItem: Inspector = (source, _, index, start, end) => {
    if (index === 0) this.spans = [];
    const { targets, spans } = this;
    this.findTargets((this.source = source));
    for (let at = 0; at < targets.length; at++) (spans[targets[at]] ??= []).push(index, start, end);
  };

  private findTargets(source: Source): void {
    const { targets, partitions } = this;
    const { glue, dedupe } = source;
    let uses = this.keyUses.get(glue);
    if (uses === undefined) this.keyUses.set(glue, (uses = keyUsesOf(source)));
    glue.evaluate();
    targets.length = 0;
    for (let index = 0; index < uses.length; index++) {
      const { key, filters } = uses[index];
      if (key.length < 0 || (filters !== undefined && !filters.some(({ isTrue }) => isTrue))) continue;
      const partition = partitionOf(key, partitions.count);
      if (!targets.includes(partition)) targets.push(partition);
    }
    if (targets.length > 0) return;
    // An event that feeds no table is committed all the same, and its retry must find its id.
    const id = dedupe !== undefined && dedupe.id.kind & Kind.Usable ? dedupe.id : undefined;
    if (id !== undefined) hashValue(id);
    targets.push(id === undefined ? partitions.any() : id.hash % partitions.count);
  }

  /**
   * Each partition gets its events as one batch. Those with dedupe ids go as pushes of their own, in the same record,
   * since an event is a duplicate only if all of its partitions say so.
   */
  private routeBatch(bytes: Uint8Array, request: Request): RoutedPush {
    const { opcode, start, end } = request;
    this.check(bytes, request, this.inspectItem);
    const { count } = this.engine.pushes;
    if (count === 0) {
      const partition = this.partitions.any();
      this.admit(partition, end - start);
      const parts = [this.shares.of(partition).add(bytes, start, end)];
      return { opcode, parts, hasDedupe: false, rows: undefined, batch: { count, events: undefined } };
    }
    const reader = this.engine.payload(bytes, start, end);
    const name = Buffer.from(this.source.plan.name);
    const hasDedupe = this.source.dedupe !== undefined;
    this.spans.forEach((spans, partition) => {
      let size = (NAMED_FRAME_BYTES + name.length) * (hasDedupe ? spans!.length / 3 : 2);
      for (let at = 0; at < spans!.length; at += 3) size += spans![at + 2] - spans![at + 1] + 1;
      this.admit(partition, size);
    });
    const parts: Part[] = [];
    const events: number[] = [];
    this.spans.forEach((spans, partition) => {
      if (!hasDedupe)
        return void parts.push(this.addNamed(partition, Internal.PushList, name, reader, spans!));
      for (let at = 0; at < spans!.length; at += 3) {
        parts.push(this.addNamed(partition, Internal.PushFields, name, reader, spans!, at));
        events.push(spans![at]);
      }
    });
    return {
      opcode,
      parts,
      hasDedupe,
      rows: undefined,
      batch: { count, events: hasDedupe ? events : undefined },
    };
  }

  /** Adds a frame with all the events of `spans`, or with the one `at`. */
  private addNamed(
    partition: number,
    opcode: Internal,
    name: Buffer,
    { bytes, format }: Reader,
    spans: number[],
    at = 0,
  ): Part {
    const share = this.shares.of(partition);
    const { sink } = share;
    const frame = beginFrame(sink, opcode, format);
    sink.byte(name.length >> 8);
    sink.byte(name.length);
    sink.append(name);
    if (opcode === Internal.PushFields) sink.append(bytes, spans[at + 1], spans[at + 2]);
    else
      writeList(sink, format, spans.length / 3, (index) =>
        sink.append(bytes, spans[3 * index + 1], spans[3 * index + 2]),
      );
    endFrame(sink, frame);
    return share.added();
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
      throw new FreshetError(
        "memory_limit",
        `node ${fullHolder}, which holds partition ${partition}, is at its memory limit`,
        { status: 507 },
      );
    }
    const { name, settings } = this.context.data;
    if (
      size + (this.shares.has(partition) ? this.shares.of(partition).sink.at : 0) <=
      settings.recordBytesMax
    )
      return;
    throw new FreshetError(
      "batch_too_large",
      `one partition's part of this would pass the max.message.bytes of ${name}; send less at once`,
      { status: 413 },
    );
  }
}

const isBatch = (opcode: number): boolean => COMMANDS.get(opcode)!.effect === Effect.Batch;
