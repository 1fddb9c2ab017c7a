import { Opcode } from "../codec/frame.js";
import { MalformedError, type Reader } from "../codec/reader.js";
import { encodeJson, readDocument } from "../codec/tree.js";
import { FreshetError, quoteAll } from "../core/errors.js";
import { requestFrame } from "../engine/command.js";
import { backfillInProgress } from "../engine/engine.js";
import { invalidRequest } from "../engine/request.js";
import { isRecord } from "../pipeline/payload.js";
import { definitionText, type Plan } from "../pipeline/plan.js";
import { planRegistration, rawNodesOf } from "../pipeline/registration.js";
import { unfilledTables } from "../pipeline/subplan.js";
import type { TablePlan } from "../pipeline/table.js";
import { Backfill, type BackfillStatus } from "./backfill.js";
import type { Database } from "./database.js";
import { notRetained } from "./event-replay.js";
import type { Reporter } from "./reporter.js";

type Reply = Record<string, unknown>;

const REMEMBERED_MAX = 16;

const featuresOf = (tables: TablePlan[]): string[] =>
  tables.flatMap(({ name, features }) => [...features.keys()].map((feature) => `${name}.${feature}`));

const textOf = (plan: Plan): string => definitionText(rawNodesOf(plan));

/** The payload of a registration that asks for a backfill. What is wrong with any other, the engine will say. */
export function backfillRequest(reader: Reader): Reply | undefined {
  try {
    const payload = readDocument(reader);
    return isRecord(payload) && payload.backfill === true ? payload : undefined;
  } catch (error) {
    if (error instanceof MalformedError) return undefined;
    throw error;
  }
}

/** Registrations with `backfill`. One runs at a time. */
export class Backfills {
  /** The latest few since the start, newest first. */
  readonly statuses: BackfillStatus[] = [];
  private running: Backfill | undefined = undefined;
  private readonly database: Database;
  private readonly reporter: Reporter;

  constructor(database: Database, reporter: Reporter) {
    this.database = database;
    this.reporter = reporter;
  }

  /** Gives the reply, or a promise of it if the request waits for a backfill. It throws a refusal. */
  register(request: Reply): Reply | Promise<Reply> {
    const { backfill: _, wait = true, ...payload } = request;
    const { engine } = this.database;
    if (typeof wait !== "boolean") throw invalidRequest("wait", "wait must be true or false");
    const { after, plan, reply } = planRegistration(payload, engine.registry.plan, engine.version);
    const tables = unfilledTables(engine.registry.plan, after);
    this.checkRetained(tables);
    const features = featuresOf(tables);
    if (payload.dry_run === true) return { ...reply, backfill: { features } };
    if (plan === undefined || tables.length === 0) {
      const frame = requestFrame(Opcode.Register, encodeJson(payload));
      this.database.write(frame, 0, frame.length);
      return engine.reply;
    }
    // The same request again, from a retry or from another instance of an application, joins the first.
    if (engine.registry.isPlanHeld && textOf(plan) !== textOf(this.running!.plan)) throw backfillInProgress();
    const { status, done } = engine.registry.isPlanHeld ? this.running! : this.start(plan, features);
    if (wait) return done.then(() => ({ ...reply, backfill: status }));
    return { ...reply, status: "backfilling", backfill: status };
  }

  /** Returns whether there was one to cancel. */
  cancel(): boolean {
    return this.running?.cancel() ?? false;
  }

  private checkRetained(tables: TablePlan[]): void {
    const missing = tables.filter(({ event }) => !this.database.events?.streams.has(event));
    if (missing.length === 0) return;
    const events = quoteAll(new Set(missing.map(({ event }) => event)));
    throw notRetained(
      `no events of ${events} are retained, so ${quoteAll(featuresOf(missing))} cannot be backfilled. ` +
        "Register without backfill; with keep_events_for on the event, later features can be",
    );
  }

  private start(plan: Plan, features: string[]): Backfill {
    const startedAt = performance.now();
    const backfill = (this.running = new Backfill(this.database, plan, features));
    const { status } = backfill;
    const { id } = status;
    this.statuses.unshift(status);
    this.statuses.splice(REMEMBERED_MAX);
    this.reporter.info({ kind: "backfill.started", id, features: features.length }, "started a backfill");
    void backfill.done
      .then(
        () => {
          const fields = { id, events: status.events, ms: Math.round(performance.now() - startedAt) };
          this.reporter.info({ kind: "backfill.done", ...fields }, "finished a backfill");
        },
        (error: unknown) => {
          // A bug may have left the heap half changed. Stopping keeps that from the disk.
          if (!(error instanceof FreshetError)) throw error;
          this.reporter.warn({ kind: "backfill.failed", id, error: error.message }, "a backfill failed");
        },
      )
      .then(() => {
        if (this.running === backfill) this.running = undefined;
      });
    return backfill;
  }
}
