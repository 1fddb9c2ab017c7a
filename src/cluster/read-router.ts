/** Finds the partitions of the entities that reads name, and makes one reply from theirs. */
import { Format, Frame, Opcode } from "../codec/frame.js";
import { Shape } from "../codec/reader.js";
import { readTree, type Tree } from "../codec/tree.js";
import { FreshetError } from "../core/errors.js";
import type { Output } from "../core/output.js";
import { Internal, requestFrame } from "../engine/command.js";
import type { Engine } from "../engine/engine.js";
import { invalidRequest } from "../engine/request.js";
import { Access, type Tokens } from "../server/access.js";
import { COMMANDS, type ReadContext } from "../server/command-table.js";
import { partitionOf } from "./partitioning.js";
import type { Partitions } from "./partitions.js";
import { type Part, type Request, Shares } from "./shares.js";
import { itemsOf, listOf, mapOf, membersOf, readerOf } from "./splice.js";

export interface RoutedRead {
  parts: Part[];
  /** Makes the reply frame, if there is more than one part. */
  merge?: () => Uint8Array;
}

/** The commands that read entities. */
export const READS = new Set<number>([
  Opcode.Get,
  Opcode.BatchGet,
  Opcode.GetKeys,
  Opcode.GetKeysFeatures,
  Internal.GetByName,
]);
export const STALENESS = "max_staleness_ms";

const nothing = () => {};
const NOWHERE: Output = {
  null: nothing,
  bool: nothing,
  int: nothing,
  float: nothing,
  string: nothing,
  value: nothing,
  beginList: nothing,
  endList: nothing,
  beginMap: nothing,
  endMap: nothing,
  label: nothing,
  key: nothing,
};

const payloadOf = (bytes: Buffer, { start, end }: Request) => bytes.subarray(start + Frame.HeaderBytes, end);
const formatOf = (bytes: Buffer, { start }: Request): Format => bytes[start + Frame.FormatAt];

/** How much of the latest past a read may miss. What else is wrong with the read is for the engine to say. */
export function stalenessOf(bytes: Buffer, request: Request): number {
  const [payload, format] = [payloadOf(bytes, request), formatOf(bytes, request)];
  if (!payload.includes(STALENESS)) return 0;
  let given: Tree = null;
  try {
    const member =
      readerOf(payload, format).shape() === Shape.Map ? membersOf(payload, format).get(STALENESS) : undefined;
    if (member !== undefined) given = readTree(readerOf(member, format));
  } catch (error) {
    if (!(error instanceof FreshetError)) throw error;
  }
  if (given === null || (Number.isSafeInteger(given) && (given as number) >= 0)) return Number(given);
  throw invalidRequest(STALENESS, `${STALENESS} must be a whole number of milliseconds`);
}

export class ReadRouter {
  private readonly engine: Engine;
  private readonly partitions: Partitions;
  private readonly context: ReadContext;
  private watchedVersion = -1;
  private shares = new Shares();
  /** For each entity that the read being routed looked up: its partition, and how far the request had been read. */
  private lookups: { partition: number; at: number }[] = [];
  private position = () => 0;

  /** `engine` is the catalog's. */
  constructor(engine: Engine, partitions: Partitions, tokens: Tokens) {
    this.engine = engine;
    this.partitions = partitions;
    this.context = { engine, tokens, reply: () => NOWHERE };
  }

  route(bytes: Buffer, requests: Request[]): { reads: RoutedRead[]; shares: Shares } {
    this.shares = new Shares();
    return { reads: requests.map((request) => this.routeOne(bytes, request)), shares: this.shares };
  }

  /** Every kind of read ends in a table's `findLive`. The catalog's tables are empty, so there it can note the key. */
  private watchLookups(): void {
    const { engine, partitions } = this;
    if (this.watchedVersion === engine.version) return;
    this.watchedVersion = engine.version;
    for (const { entities } of engine.registry.tables.values()) {
      entities.findLive = (key) => {
        this.lookups.push({ partition: partitionOf(key, partitions.count), at: this.position() });
        return -1;
      };
    }
  }

  /** Runs the read on the catalog. Returns false if that refuses it. */
  private lookUp(bytes: Buffer, { opcode, start, end }: Request): boolean {
    const reader = this.engine.payload(bytes, start, end);
    this.watchLookups();
    this.lookups = [];
    this.position = () => reader.at;
    try {
      COMMANDS.get(opcode)!.read!(this.context, reader, { access: Access.Read, isRoute: true });
      return true;
    } catch (error) {
      if (error instanceof FreshetError) return false;
      throw error;
    }
  }

  private routeOne(bytes: Buffer, request: Request): RoutedRead {
    const whole = (partition: number) => this.shares.of(partition).add(bytes, request.start, request.end);
    if (this.partitions.count === 1) return { parts: [whole(0)] };
    const isGood = this.lookUp(bytes, request);
    const targets = [...new Set(this.lookups.map(({ partition }) => partition))];
    // Even a refusal is left to a partition, which makes sure that its registry is the latest.
    if (!isGood || targets.length <= 1) return { parts: [whole(targets[0] ?? this.partitions.any())] };
    const [payload, format] = [payloadOf(bytes, request), formatOf(bytes, request)];
    if (request.opcode === Opcode.BatchGet)
      return this.splitBatch(payload, format, bytes.byteOffset, targets);
    const parts = targets.map(whole);
    return {
      parts,
      merge: () => requestFrame(Opcode.Result, mergeKeys(payload, format, parts, request.opcode), format),
    };
  }

  private splitBatch(payload: Buffer, format: Format, runOffset: number, targets: number[]): RoutedRead {
    const { lookups } = this;
    const members = membersOf(payload, format);
    const groups = new Map(targets.map((partition) => [partition, [] as Uint8Array[]]));
    let next = 0;
    const places = itemsOf(members.get("requests")!, format).map((item) => {
      // An item that looked nothing up has an error for its result, which any partition can give.
      const isLocated = lookups[next]?.at <= item.byteOffset + item.length - runOffset;
      const partition = isLocated ? lookups[next++].partition : targets[0];
      return { part: targets.indexOf(partition), index: groups.get(partition)!.push(item) - 1 };
    });
    const parts = [...groups].map(([partition, items]) => {
      const body = mapOf([...members.set("requests", listOf(items, format))], format);
      return this.shares.of(partition).add(requestFrame(Opcode.BatchGet, body, format));
    });
    const merge = () => {
      const results = parts.map((part) => itemsOf(membersOf(part.payload).get("results")!));
      return requestFrame(
        Opcode.Result,
        mapOf([["results", listOf(places.map(({ part, index }) => results[part][index]))]]),
      );
    };
    return { parts, merge };
  }
}

/** `{key: {feature: value}}` in the order of the request, from partitions that each answered for their own rows. */
function mergeKeys(request: Buffer, format: Format, parts: Part[], opcode: Opcode): Uint8Array {
  const { keys, feature, features } = readTree(readerOf(request, format)) as {
    keys: string[];
    feature: string;
    features: string[];
  };
  const names = opcode === Opcode.GetKeys ? [feature] : [...new Set(features)];
  const replies = parts.map(({ payload }) => membersOf(payload, format));
  const rows = [...new Set(keys)].flatMap((key): [string, Uint8Array][] => {
    const values = new Map(
      replies.flatMap((reply) => (reply.has(key) ? [...membersOf(reply.get(key)!, format)] : [])),
    );
    const row = names
      .filter((name) => values.has(name))
      .map((name): [string, Uint8Array] => [name, values.get(name)!]);
    return row.length === 0 ? [] : [[key, mapOf(row, format)]];
  });
  return mapOf(rows, format);
}
