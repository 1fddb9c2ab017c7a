import { hashValue } from "../core/hash.js";
import { compareSpans, Kind, Value } from "../core/value.js";
import { Evaluation } from "../engine/evaluation.js";
import type { EventRow } from "../engine/feeds.js";
import { type Expression, field } from "../pipeline/expression.js";

interface Erasure {
  text: Value;
  /** It covers the events before this one. */
  ordinal: number;
}

/** The erasures from one column, by the hashes of their texts. */
interface Column {
  expression: Expression;
  erasures: Map<number, Erasure[]>;
}

/** How to look at one row's events: what computes the erased columns, and where each result is. */
interface Probe {
  evaluation: Evaluation;
  columns: { value: Value; erasures: Column["erasures"] }[];
}

/** The erasures that one event type's segments have yet to be rewritten for. Until then they hide its events. */
export class Erasures {
  private readonly columns = new Map<string, Column>();
  private probes = new WeakMap<EventRow, Probe>();
  private readonly text = new Value();

  get isEmpty(): boolean {
    return this.columns.size === 0;
  }

  add(expression: Expression, erased: Value, ordinal: number): void {
    // A field goes by its name alone, since older events may have it with another type.
    const { id } = expression.kind === "field" ? field(expression.name, "json") : expression;
    if (!this.columns.has(id)) {
      this.columns.set(id, { expression, erasures: new Map() });
      this.probes = new WeakMap();
    }
    const { erasures } = this.columns.get(id)!;
    const text = new Value();
    text.setSpan(Kind.Text, erased.bytes.slice(erased.start, erased.end), 0, erased.end - erased.start);
    hashValue(text);
    const others = erasures.get(text.hash)?.filter((other) => compareSpans(other.text, text) !== 0) ?? [];
    erasures.set(text.hash, [...others, { text, ordinal }]);
  }

  forgetThrough(ordinal: number): void {
    for (const [id, { erasures }] of this.columns) {
      for (const [hash, all] of erasures) {
        const later = all.filter((erasure) => erasure.ordinal > ordinal);
        if (later.length > 0) erasures.set(hash, later);
        else erasures.delete(hash);
      }
      if (erasures.size === 0) this.columns.delete(id);
    }
    this.probes = new WeakMap();
  }

  /** Whether the event that is in the row was erased. */
  hides(row: EventRow, ordinal: number): boolean {
    if (this.isEmpty) return false;
    const { text } = this;
    const { evaluation, columns } = this.probes.get(row) ?? this.probe(row);
    evaluation.run();
    for (const { value, erasures } of columns) {
      text.setTextOf(value);
      if (text.kind === Kind.Null) continue;
      hashValue(text);
      for (const erasure of erasures.get(text.hash) ?? [])
        if (ordinal < erasure.ordinal && compareSpans(erasure.text, text) === 0) return true;
    }
    return false;
  }

  private probe(row: EventRow): Probe {
    const evaluation = new Evaluation(row);
    const columns = [...this.columns.values()].map(({ expression, erasures }) => ({
      value: evaluation.register(expression),
      erasures,
    }));
    const probe = { evaluation, columns };
    this.probes.set(row, probe);
    return probe;
  }
}
