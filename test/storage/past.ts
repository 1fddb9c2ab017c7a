/** What a server should have retained, and what a backfill or an explanation should make of it, said plainly. */
import { Model } from "../model/index.js";

const keepMsOf = (node) => node?.keep_events_for_ms ?? 0;
const names = ({ column, value }, { fields }) =>
  fields[column] != null && String(fields[column]) === String(value);

export function eraseFrom(model, { column, value }) {
  for (const table of model.tables.values()) {
    for (const entity of table.entities.values()) {
      if (table.keyColumns.some((name, i) => name === column && String(entity.key[i]) === String(value)))
        entity.lastMs = -Infinity;
    }
  }
}

export class Past {
  /** For each retained event type: its node, the time before which all has expired, and its first record. */
  streams = new Map();
  /** Accepted events, erasures and settings of `cold_after`, in order. */
  records = [];

  register(nodes, at) {
    const events = nodes.filter((node) => keepMsOf(node) > 0);
    const entries = events.map((node) => {
      const old = this.streams.get(node.name);
      const expiredBefore = old ? this.horizon(node.name, at) : 0;
      return [node.name, { node, expiredBefore, first: old?.first ?? this.records.length }];
    });
    this.streams = new Map(entries);
    for (const { name, cold_after_ms } of events)
      this.records.push({ kind: "life", at, event: name, cold_after_ms });
  }

  horizon(event, now) {
    const { node, expiredBefore } = this.streams.get(event);
    return Math.max(expiredBefore, now - keepMsOf(node));
  }

  isKept({ event }, index) {
    return index >= (this.streams.get(event)?.first ?? Infinity);
  }

  /** The events that are retained at `now`. */
  events(now) {
    const erasedAfter = (record, index) =>
      this.records.slice(index).some((other) => other.kind === "erase" && names(other, record));
    return this.records.filter(
      (record, index) =>
        record.kind === "event" &&
        this.isKept(record, index) &&
        record.at >= this.horizon(record.event, now) &&
        !erasedAfter(record, index),
    );
  }

  /**
   * A model that had `nodes` all along, and got the events of these types from `horizons` on. An erasure
   * beyond the first `startedAfter` records came during the replay, when `replayed` events had been.
   */
  replay(nodes, horizons, { until = Infinity, startedAfter = Infinity }) {
    const model = new Model();
    const lives = new Map();
    const register = (at) => {
      const asItWas = (node) => ({ ...node, dedupe_key: null, cold_after_ms: lives.get(node.name) });
      model.at(at).register({ nodes: nodes.map((node) => (node.kind === "event" ? asItWas(node) : node)) });
    };
    register(0);
    const erasures = this.records.flatMap((record, index) =>
      record.kind === "erase" ? { ...record, index, isApplied: index < startedAfter } : [],
    );
    let count = 0;
    const applyErasures = (index) => {
      for (const erasure of erasures) {
        if (erasure.isApplied || (erasure.replayed > count && erasure.index > index)) continue;
        eraseFrom(model, erasure);
        erasure.isApplied = true;
      }
    };
    for (const [index, record] of this.records.entries()) {
      if (!horizons.has(record.event) || !this.isKept(record, index) || record.at > until) continue;
      applyErasures(index);
      if (record.kind === "life") {
        lives.set(record.event, record.cold_after_ms);
        register(record.at);
        continue;
      }
      const isErased = erasures.some((each) => each.isApplied && each.index > index && names(each, record));
      if (isErased || record.at < horizons.get(record.event)) continue;
      model.at(record.at).push(record.event, record.fields);
      count++;
    }
    applyErasures(Infinity);
    return model;
  }
}
