import { Frame } from "../codec/frame.js";
import { JsonWriter } from "../codec/json-writer.js";
import { Sink } from "../codec/sink.js";
import { FreshetError } from "../core/errors.js";
import { Value } from "../core/value.js";
import type { Registry } from "./registry.js";
import { invalidRequest, replyTooLarge } from "./request.js";
import type { Source } from "./source.js";
import type { Table } from "./table.js";

/** A frame's worth, less room for the ack around them. */
const ROWS_BYTES_MAX = Frame.PayloadBytesMax - 256;

function checkSize(size: number): void {
  if (size > ROWS_BYTES_MAX) throw replyTooLarge(ROWS_BYTES_MAX);
}

/** The rows that a push asks for with `get`, read for the event's own keys. */
export class ReadBack {
  /** The rows as JSON, or nothing. */
  readonly sink = new Sink(1024, checkSize);
  /** Whether the sender of the next push may read features. */
  isAllowed = true;
  private readonly out = new JsonWriter(this.sink);
  private readonly name = new Value();

  tablesOf(wanted: unknown, { plan }: Source, registry: Registry): Table[] {
    if (!this.isAllowed)
      throw new FreshetError("forbidden", "get needs a token with the read scope", { status: 403 });
    if (!Array.isArray(wanted) || wanted.some((name) => typeof name !== "string")) {
      throw invalidRequest("get", "get must be a list of table names");
    }
    return [...new Set(wanted as string[])].map((name) => {
      this.name.setString(name);
      const table = registry.table(this.name);
      if (table.plan.event === plan.name) return table;
      throw invalidRequest(
        "get",
        `${name} is fed by ${table.plan.event}, so a push of ${plan.name} has no key for it`,
      );
    });
  }

  /** The event may be applied already, so rows that would not fit a reply become null, and nothing is thrown. */
  write(tables: Table[], fills: boolean): void {
    const out = this.out.begin();
    try {
      out.beginMap();
      for (const table of tables) {
        out.label(table.label);
        table.write(table.key, table.all, fills, out);
      }
      out.endMap();
      checkSize(this.sink.at);
    } catch (error) {
      if (!(error instanceof FreshetError)) throw error;
      this.sink.at = 0;
      out.begin().null();
    }
  }
}
