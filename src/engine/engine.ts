import assert from "node:assert";
import { Format, Frame, Opcode } from "../codec/frame.js";
import { JsonReader } from "../codec/json-reader.js";
import { MsgpackReader } from "../codec/msgpack-reader.js";
import { MalformedError, type Reader } from "../codec/reader.js";
import { readDocument } from "../codec/tree.js";
import { FreshetError } from "../core/errors.js";
import { Kind, Value } from "../core/value.js";
import { Counters } from "../operators/state.js";
import { emptyPlan } from "../pipeline/plan.js";
import { planRegistration } from "../pipeline/registration.js";
import { Internal } from "./command.js";
import { erase } from "./erase.js";
import { FeatureReads } from "./feature-reads.js";
import type { Keeper } from "./keeper.js";
import { Pushes } from "./pushes.js";
import { Reads } from "./reads.js";
import { Registry } from "./registry.js";
import type { Source } from "./source.js";

export const backfillInProgress = (): FreshetError =>
  new FreshetError(
    "backfill_in_progress",
    "the pipeline cannot change while a backfill is under way; wait for it, or cancel it",
    { status: 409 },
  );

/**
 * The engine is a deterministic function of its commands and their arrival times. It owns no clock, socket,
 * file or source of randomness, so serving, recovery and tests cannot disagree.
 */
export class Engine {
  /** The registry version. */
  version = 0;
  /** How many commands have changed state. */
  sequence = 0;
  /** The arrival time of the latest command. Sweeps go by it, since a restart may resume from there. */
  changedAt = 0;
  /** The sequence number of the latest erasure that this engine applied. */
  erasedSequence = 0;
  readonly counters = new Counters();
  registry!: Registry;
  pushes!: Pushes;
  reads!: Reads;
  featureReads!: FeatureReads;
  /** The reply to the latest command that was not a push. */
  reply: Record<string, unknown> = {};
  private readonly seed: Int32Array;
  private readonly keeper: Keeper | undefined;
  private readonly json = new JsonReader();
  private readonly msgpack = new MsgpackReader();
  private readonly eventName = new Value();

  /** `seed` is 256 random words for hashing keys. No result depends on it. Without a `keeper`, no event is retained. */
  constructor(seed: Int32Array, keeper?: Keeper) {
    this.keeper = keeper;
    this.seed = seed;
    this.clear();
  }

  private clear(): void {
    const now = this.registry === undefined ? 0 : this.now;
    this.registry = new Registry(this.seed, this.counters, this.keeper);
    this.pushes = new Pushes(this.registry);
    this.reads = new Reads(this.registry, this.seed);
    this.featureReads = new FeatureReads(this.registry, this.seed);
    this.moveTo(now);
  }

  get now(): number {
    return this.registry.runtime.clock.now;
  }

  /** Sets the time, in whole epoch milliseconds, for the commands and reads that follow. */
  moveTo(now: number): void {
    assert(now >= this.now && Number.isSafeInteger(now), "time is whole milliseconds and never goes back");
    this.registry.runtime.clock.moveTo(now);
  }

  /** A reader over the payload of the frame at `start`. */
  payload(bytes: Uint8Array, start: number, end: number): Reader {
    const reader = bytes[start + Frame.FormatAt] === Format.Json ? this.json : this.msgpack;
    return reader.reset(bytes, start + Frame.HeaderBytes, end);
  }

  /**
   * Applies the command in one frame, whole, or throws a `FreshetError` and changes nothing.
   * Returns whether it changed state, and so belongs in the log.
   */
  apply(bytes: Uint8Array, start: number, end: number): boolean {
    const opcode = (bytes[start + Frame.OpcodeAt] << 8) | bytes[start + Frame.OpcodeAt + 1];
    const reader = this.payload(bytes, start, end);
    const { pushes } = this;
    let changed = true;
    if (opcode === Opcode.Push || opcode === Opcode.PushSync || opcode === Internal.PushFields) {
      pushes.push(
        reader,
        this.sequence + 1,
        opcode === Internal.PushFields ? this.namedSource(reader) : undefined,
      );
      changed = pushes.duplicateOf === 0;
    } else changed = this.applyOther(opcode, reader);
    if (changed) {
      this.sequence++;
      this.changedAt = this.now;
    }
    return changed;
  }

  /**
   * Applies as many plain pushes as lie in a row between `start`, where a push frame is, and `limit`.
   * Returns where it stopped, which is `start` if that frame needs `apply`.
   */
  applyStreak(bytes: Uint8Array, start: number, limit: number): number {
    if (this.registry.runtime.heap.isScarce) return start;
    const end = this.pushes.pushStreak(this.payload(bytes, start, limit), start, limit, this.sequence + 1);
    if (end > start) {
      this.sequence += this.pushes.count;
      this.changedAt = this.now;
    }
    return end;
  }

  private applyOther(opcode: number, reader: Reader): boolean {
    if (opcode === Opcode.PushBatch || opcode === Internal.PushList) {
      this.pushes.pushBatch(
        reader,
        this.sequence + 1,
        opcode === Internal.PushList ? this.namedSource(reader) : undefined,
      );
      return true;
    }
    if (opcode === Opcode.Register) return this.register(reader);
    if (opcode === Opcode.Erase) {
      this.reply = { ...erase(this.registry, readDocument(reader)), registry_version: this.version };
      this.erasedSequence = this.sequence + 1;
      return true;
    }
    if (opcode === Internal.Time) {
      this.moveTo((this.changedAt = reader.view.getFloat64(reader.at)));
      return false;
    }
    if (opcode === Internal.Switch) {
      this.registry.installStaged();
      return this.noteNewPlan();
    }
    assert(opcode === Opcode.Reset, `opcode ${opcode} is not a command`);
    this.keeper?.define(this.registry.plan, emptyPlan(), this.now);
    this.clear();
    this.reply = { reset: true, registry_version: ++this.version };
    return true;
  }

  /** Reads the event name that starts a payload, and leaves the reader on the rest. */
  private namedSource(reader: Reader): Source {
    const start = reader.at + 2;
    reader.at = reader.start = start + reader.view.getUint16(reader.at);
    this.eventName.setSpan(Kind.Text, reader.bytes, start, reader.at);
    return this.registry.source(this.eventName);
  }

  private register(reader: Reader): boolean {
    let payload;
    try {
      payload = readDocument(reader);
    } catch (error) {
      throw error instanceof MalformedError
        ? new FreshetError("invalid_registration", error.message, { path: "<body>" })
        : error;
    }
    const { plan, reply } = planRegistration(payload, this.registry.plan, this.version);
    this.reply = reply;
    if (plan === undefined) return false;
    if (this.registry.isPlanHeld) throw backfillInProgress();
    this.registry.install(plan);
    return this.noteNewPlan();
  }

  private noteNewPlan(): true {
    this.pushes.openings.forget();
    this.version++;
    return true;
  }
}
