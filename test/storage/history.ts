/** The commands that a server has applied, and the reference model's state after them. */
import { Model } from "../model/index.js";
import { eraseFrom, Past } from "./past.js";

function erase(model, command) {
  eraseFrom(model, command);
  for (const [event, ids] of model.acceptedAt)
    if (model.nodes.get(event).dedupe_key === command.column) ids.delete(command.value);
}

export class History {
  /** One for each sequence number. */
  commands = [];
  model = new Model();
  past = new Past();
  /** The pipeline that is registered. */
  nodes = undefined;

  /** Applies a command to the model. Returns whether it was a push that the model drops as a duplicate. */
  add(command) {
    const { kind, at } = command;
    const model = this.model.at(at);
    if (kind === "push" && !this.push(command, command.fields)) return true;
    if (kind === "batch") for (const fields of command.bodies) this.push(command, fields);
    if (kind === "register") this.register(command);
    if (kind === "backfill") this.backfill(command);
    if (kind === "erase") {
      erase(model, command);
      this.past.records.push(command);
    }
    if (kind === "reset") {
      model.reset();
      this.past = new Past();
      this.nodes = undefined;
    }
    this.commands.push(command);
    return false;
  }

  private push({ event, at }, fields) {
    const isNew = !this.model.push(event, fields).idempotent_replay;
    if (isNew) this.past.records.push({ kind: "event", at, event, fields });
    return isNew;
  }

  private register({ nodes, at }) {
    this.model.register({ nodes: (this.nodes = nodes) });
    this.past.register(nodes, at);
  }

  /** The features that `nodes` would start empty, though their event has a past. */
  unfilled(nodes) {
    const next = new Model();
    next.register({ nodes });
    return [...next.tables].flatMap(([name, table]) => {
      const old = this.model.tables.get(name);
      const features = old === undefined ? [...table.features.keys()] : table.lostIn(old);
      const event = table.source.name;
      return features.length > 0 && this.model.nodes.has(event) ? { name, event, features } : [];
    });
  }

  /** The switch of a backfill that began at `startedAt`, when the past had `startedAfter` records. */
  private backfill(command) {
    const { nodes, at, startedAt, startedAfter } = command;
    const unfilled = this.unfilled(nodes);
    const horizons = new Map(unfilled.map(({ event }) => [event, this.past.horizon(event, startedAt)]));
    const shadow = this.past.replay(nodes, horizons, { startedAfter });
    this.register(command);
    for (const { name, features } of unfilled) {
      const [from, to] = [shadow.tables.get(name), this.model.tables.get(name)];
      for (const [id, { key, lastMs, samples }] of from.entities) {
        if (!from.warmEntity(key, at)) continue;
        if (!to.warmEntity(key, at)) to.entities.set(id, { key, lastMs, samples: new Map() });
        for (const feature of features) to.entities.get(id).samples.set(feature, samples.get(feature));
      }
    }
  }

  prefix(count) {
    const history = new History();
    for (const command of this.commands.slice(0, count)) history.add(command);
    return history;
  }
}
