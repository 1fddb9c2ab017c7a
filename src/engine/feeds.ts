import { FreshetError } from "../core/errors.js";
import { Kind, Value } from "../core/value.js";
import type { FieldPlan } from "../pipeline/event.js";
import type { Field } from "./field.js";
import type { Registry } from "./registry.js";
import type { Source } from "./source.js";

/** Registers that hold an event, with the fields that it had when it was accepted. */
export interface EventRow {
  event: string;
  fields: FieldPlan[];
  values: Value[];
}

interface Feed {
  source: Source | undefined;
  links: { from: Value; to: Field; isRetyped: boolean }[];
}

const ABSENT = new Value();

function convert(field: Field): void {
  try {
    if (field.value.kind !== Kind.Null) field.check();
  } catch (error) {
    if (!(error instanceof FreshetError)) throw error;
    field.value.setNull();
  }
}

/**
 * Brings events that one pipeline accepted into the registers of another. Fields go by name. One that the
 * event did not have is null, and so is a value that the field's new type would refuse.
 */
export class Feeds {
  private readonly registry: Registry;
  private readonly feeds = new WeakMap<EventRow, Feed>();
  private row: EventRow | undefined = undefined;
  private feed!: Feed;

  /** The registry's plan must stay as it is. */
  constructor(registry: Registry) {
    this.registry = registry;
  }

  /** The source that now holds the event; undefined if there is none, or a text is too long for its use there. */
  load(row: EventRow): Source | undefined {
    if (row !== this.row) this.feed = this.feeds.get((this.row = row)) ?? this.link(row);
    const { source, links } = this.feed;
    for (let index = 0; index < links.length; index++) {
      const { from, to, isRetyped } = links[index];
      if (from.kind & Kind.Spanned && from.end - from.start > to.bytesMax) return undefined;
      to.value.copy(from);
      if (isRetyped) convert(to);
    }
    return source;
  }

  private link(row: EventRow): Feed {
    const source = this.registry.sources.get(row.event);
    const links = (source?.fields ?? []).map((to) => {
      const index = row.fields.findIndex(({ name }) => name === to.plan.name);
      const isRetyped = index >= 0 && row.fields[index].type !== to.plan.type;
      return { from: row.values[index] ?? ABSENT, to, isRetyped };
    });
    const feed = { source, links };
    this.feeds.set(row, feed);
    return feed;
  }
}
