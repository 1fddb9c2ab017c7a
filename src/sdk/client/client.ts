import type {
  Ack,
  App,
  CallOptions,
  ExplainOptions,
  GetOptions,
  PushAndGetOptions,
  ReadOptions,
  RegisterOptions,
} from "../app.js";
import type { AnyEvent } from "../authoring/event.js";
import type { Declaration, RawNode } from "../authoring/nodes.js";
import { checkOptions } from "../authoring/options.js";
import type { Table } from "../authoring/table.js";
import { awaitBackfill, backfillOf } from "./backfill.js";
import * as commands from "./commands.js";
import { type Body, Push, PushAndGet, PushMany } from "./pushes.js";
import type { Transport } from "./transport.js";

/** Event names may come from a caller's input, so the commands kept for them are bounded. */
const CACHED_EVENTS_MAX = 1024;

const CALL_OPTIONS = ["signal", "timeoutMs"];

function perEvent<Command>(Make: new (event: AnyEvent | string) => Command) {
  const made = new Map<AnyEvent | string, Command>();
  return (event: AnyEvent | string): Command => {
    let command = made.get(event);
    if (command === undefined) {
      if (made.size === CACHED_EVENTS_MAX) made.clear();
      made.set(event, (command = new Make(event)));
    }
    return command;
  };
}

function checked<Options>(method: string, options: Options, ...others: string[]): Options {
  if (options !== undefined) checkOptions(`${method}()`, options, [...CALL_OPTIONS, ...others]);
  return options;
}

/** The methods of {@link App}, without the inference that its signatures add. */
class Client implements Record<keyof App, unknown> {
  private readonly transport: Transport;
  private readonly aside: Transport | undefined;
  private readonly pushOf = perEvent(Push);
  private readonly pushManyOf = perEvent(PushMany);
  private readonly pushAndGetOf = perEvent(PushAndGet);

  constructor(transport: Transport, aside: Transport | undefined) {
    this.aside = aside;
    this.transport = transport;
  }

  async register(...given: unknown[]) {
    const [list, options = {}] = (Array.isArray(given[0]) ? given : [given]) as [
      (Declaration | RawNode)[],
      RegisterOptions?,
    ];
    checked("register", options, "force", "dryRun", "prune", "backfill", "onProgress");
    const { transport } = this;
    const { backfillId, ...result } = await transport.call(
      commands.register,
      { declarations: list, options },
      options,
    );
    if (backfillId === undefined) return result;
    const done = await awaitBackfill(
      transport,
      backfillId,
      (status) => options.onProgress?.(backfillOf(status)),
      options,
    );
    return { ...result, backfill: backfillOf(done) };
  }

  // Not `async`, which would add a promise and two turns of the microtask queue to every event.
  push(event: AnyEvent | string, body: Body, options?: CallOptions): Promise<Ack> {
    try {
      if (options !== undefined) checkOptions("push()", options, CALL_OPTIONS);
      return this.transport.call(this.pushOf(event), body, options);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  async pushMany(event: AnyEvent | string, bodies: Body[], options?: CallOptions) {
    return this.transport.call(this.pushManyOf(event), bodies, checked("pushMany", options));
  }

  async pushAndGet(
    event: AnyEvent | string,
    body: Body,
    tables: (Table | string)[],
    options?: PushAndGetOptions,
  ) {
    checked("pushAndGet", options, "read");
    const input = { body, tables: [...tables], read: options?.read ?? "after" };
    return this.transport.call(this.pushAndGetOf(event), input, options);
  }

  async get(table: Table | string, key: unknown = [], options?: GetOptions<string>) {
    const { features, maxStalenessMs } = checked("get", options, "features", "maxStalenessMs") ?? {};
    return this.transport.call(commands.get, { table, key, features, maxStalenessMs }, options);
  }

  async batchGet(first: Table | string | [Table | string, unknown][], ...rest: unknown[]) {
    if (Array.isArray(first)) {
      const options = checked("batchGet", rest[0] as ReadOptions | undefined, "maxStalenessMs");
      const reads = first.map(([table, key]) => ({ table, key }));
      return this.transport.call(
        commands.batchGet,
        { reads, maxStalenessMs: options?.maxStalenessMs },
        options,
      );
    }
    const [keys, options] = rest as [unknown[], GetOptions<string>?];
    const { features, maxStalenessMs } = checked("batchGet", options, "features", "maxStalenessMs") ?? {};
    const reads = keys.map((key) => ({ table: first, key, features }));
    return this.transport.call(commands.batchGet, { reads, maxStalenessMs }, options);
  }

  async explain(table: Table | string, key: unknown = [], options?: ExplainOptions) {
    const { at, limit } = checked("explain", options, "at", "limit") ?? {};
    // The ping keeps it behind the calls that were made before it.
    if (this.aside !== undefined) await this.transport.call(commands.ping, undefined, options);
    return (this.aside ?? this.transport).call(commands.explain, { table, key, at, limit }, options);
  }

  async erase(column: string, value: unknown, options?: CallOptions) {
    return this.transport.call(commands.erase, { column, value }, checked("erase", options));
  }

  async pipeline(options?: CallOptions) {
    return this.transport.call(commands.pipeline, undefined, checked("pipeline", options));
  }

  async ping(options?: CallOptions) {
    return this.transport.call(commands.ping, undefined, checked("ping", options));
  }

  async reset(options?: CallOptions) {
    return this.transport.call(commands.reset, undefined, checked("reset", options));
  }

  async close() {
    await this.transport.close();
    await this.aside?.close();
  }

  [Symbol.asyncDispose]() {
    return this.close();
  }
}

/** `aside` carries the slow reads, where their replies would hold up those of later calls. */
export const appOver = (transport: Transport, aside?: Transport): App =>
  new Client(transport, aside) as unknown as App;
