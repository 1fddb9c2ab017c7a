/** Concurrent clients that write down each call they make, when, and how it ended. */
import { setTimeout } from "node:timers/promises";
import * as bv from "../../../src/sdk/index.js";
import type { History, Push } from "./check.js";
import { entitiesOf, entityOf, Sale, Visit } from "./pipeline.js";

const USERS = 24;
const SHOPS = 5;
const PACE_MS = 40;
const READ_FEATURES = ["count", "tail"];

const now = () => performance.now();
const below = (limit) => Math.floor(Math.random() * limit);
const oneOf = (items) => items[below(items.length)];

/** What the documentation lets a caller conclude from an error. */
const mayHaveApplied = (error) => error.code === "outcome_unknown" || error.maybeApplied === true;

export class Recorder {
  readonly history: History = { pushes: [], reads: [], births: {}, finals: {} };
  /** Each call that failed, under the name of its client. */
  readonly failures: string[] = [];
  /** The longest that a call has taken. */
  longestMs = 0;
  private readonly tables = ["User", "Shop", "Everything"];
  private readonly loops = new Set<{ steps: number; done: Promise<void> }>();
  private isRunning = true;
  private latestAcked = { user: "u0", shop: "s0" };

  constructor(private readonly isPartitioned = false) {}

  get ackedCount(): number {
    return this.history.pushes.filter((push) => push.outcome === "acked").length;
  }

  /** Pushes under dedupe ids in every way that there is, and reads straight after. */
  pushWithIds(client: string, app: bv.App): void {
    this.loop(async () => {
      const sales = Array.from({ length: oneOf([1, 1, 4]) }, () => this.newSale({ hasId: true }));
      if (sales.length > 1) await this.pushMany(client, app, sales);
      else await this.push(client, app, sales[0], { reads: below(2) === 0 });
      await this.read(client, app, sales[0].body);
    });
  }

  /** Pushes what nobody may send twice. */
  pushWithoutIds(client: string, app: bv.App): void {
    this.loop(() => this.push(client, app, this.newSale({ hasId: false }), { reads: below(2) === 0 }));
  }

  /** Sends each event to two nodes at once, tries others until one acks, and then reads it from any. */
  pushTwice(client: string, nodes: bv.App[]): void {
    this.loop(async () => {
      const sale = this.newSale({ hasId: true });
      while (sale.push.outcome !== "acked" && this.isRunning) {
        await Promise.all([0, 1].map(() => this.push(client, oneOf(nodes), sale)));
        if (sale.push.outcome !== "acked") await setTimeout(PACE_MS);
      }
      await this.read(client, oneOf(nodes), sale.body);
    });
  }

  /** Reads the entities of the latest acknowledged push, which a node that is behind would miss. */
  readLatest(client: string, app: bv.App): void {
    this.loop(() => this.read(client, app, this.latestAcked));
  }

  /** It may be called again after a failure. */
  async registerVisits(app: bv.App): Promise<void> {
    const birth = (this.history.births.Visit ??= { start: now(), end: Infinity });
    await app.register(Visit);
    birth.end = now();
    this.tables.push("Visit");
  }

  /** Resolves once every client has gone round its loop this many more times. */
  async eachMakes(steps: number): Promise<void> {
    for (const loop of this.loops) loop.steps = 0;
    while ([...this.loops].some((loop) => loop.steps < steps)) await setTimeout(PACE_MS);
  }

  /** Ends the clients that there are. Others may be added afterwards. */
  async stop(): Promise<void> {
    this.isRunning = false;
    await Promise.all([...this.loops].map((loop) => loop.done));
    this.loops.clear();
    this.isRunning = true;
  }

  /** Every entity that was pushed to, of the tables that exist, as a table and a key. */
  get entities(): [string, string][] {
    const entities = new Set(this.history.pushes.flatMap((push) => push.entities));
    const pairs = [...entities].map((entity) => entity.split("/") as [string, string]);
    return pairs.filter(([table]) => this.tables.includes(table));
  }

  /** Completes the history with every entity's list, as a node now gives it. Returns the whole rows. */
  async readFinals(node: string, app: bv.App) {
    const { entities } = this;
    const rows = await app.batchGet(entities);
    this.history.births.Visit ??= { start: Infinity, end: Infinity };
    this.history.finals[node] = Object.fromEntries(
      entities.map((pair, at) => [pair.join("/"), rows[at].list]),
    );
    return rows;
  }

  private loop(step: () => Promise<void>): void {
    const loop = { steps: 0, done: Promise.resolve() };
    const run = async () => {
      for (; this.isRunning; loop.steps++) await step().then(() => setTimeout(below(2 * PACE_MS)));
    };
    loop.done = run();
    this.loops.add(loop);
  }

  private newSale({ hasId }) {
    const n = this.history.pushes.length;
    const body = {
      id: hasId ? `sale ${n}` : undefined,
      n,
      user: `u${below(USERS)}`,
      shop: `s${below(SHOPS)}`,
    };
    const push: Push = {
      n,
      entities: entitiesOf(body),
      start: now(),
      end: Infinity,
      outcome: "refused",
      freshAcks: 0,
      mayBeSplit: hasId && this.isPartitioned,
    };
    this.history.pushes.push(push);
    return { body, push };
  }

  /** Gives the call's result, or nothing if it failed. */
  private async attempt(client: string, sales, call: () => Promise<unknown>) {
    const start = now();
    try {
      const result = await call();
      for (const { push, body } of sales) {
        Object.assign(push, { outcome: "acked", end: Math.min(push.end, now()) });
        this.latestAcked = body;
      }
      return result;
    } catch (error) {
      if (!(error instanceof bv.FreshetError)) throw error;
      this.failures.push(`${client}: ${error.code}: ${error.message}`);
      for (const { push } of sales)
        if (push.outcome === "refused" && mayHaveApplied(error)) push.outcome = "unknown";
      return undefined;
    } finally {
      this.longestMs = Math.max(this.longestMs, now() - start);
    }
  }

  private async push(client: string, app: bv.App, sale, { reads = false } = {}): Promise<void> {
    const { body, push } = sale;
    const tables = ["User", "Shop"];
    const ack = await this.attempt(client, [sale], () =>
      reads ? app.pushAndGet(Sale, body, tables) : app.push(Sale, body),
    );
    if (ack === undefined) return;
    if (!ack.duplicate) push.freshAcks++;
    for (const table of reads ? tables : []) {
      const { count, tail } = ack.features[table];
      const of = ack.duplicate ? undefined : push.n;
      this.history.reads.push({
        entity: entityOf(table, body),
        start: push.start,
        end: now(),
        count,
        tail,
        of,
      });
    }
  }

  private async pushMany(client: string, app: bv.App, sales): Promise<void> {
    const bodies = sales.map((sale) => sale.body);
    await this.attempt(client, sales, () => app.pushMany(Sale, bodies));
  }

  private async read(client: string, app: bv.App, body): Promise<void> {
    const entity = entityOf(oneOf(this.tables), body);
    const [table, key] = entity.split("/");
    const start = now();
    const row = await this.attempt(client, [], () => app.get(table, key, { features: READ_FEATURES }));
    if (row !== undefined)
      this.history.reads.push({ entity, start, end: now(), count: row.count, tail: row.tail });
  }
}
