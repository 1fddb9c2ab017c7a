/** The commands that a server has applied, and the reference model's state after them. */
import { Model } from "../model/index.js";

function erase(model, { at, column, value }) {
  for (const table of model.tables.values()) {
    for (const key of table.keys()) {
      const isNamed = table.keyColumns.some((name, i) => name === column && String(key[i]) === String(value));
      const entity = isNamed && table.warmEntity(key, at);
      if (entity) entity.lastMs = -Infinity;
    }
  }
  for (const [event, ids] of model.acceptedAt)
    if (model.nodes.get(event).dedupe_key === column) ids.delete(value);
}

export class History {
  /** One for each sequence number. */
  commands = [];
  model = new Model();
  /** The pipeline that is registered. */
  nodes = undefined;

  /** Applies a command to the model. Returns whether it was a push that the model drops as a duplicate. */
  add(command) {
    const model = this.model.at(command.at);
    if (command.kind === "push" && model.push(command.event, command.fields).idempotent_replay) return true;
    if (command.kind === "batch") for (const fields of command.bodies) model.push(command.event, fields);
    if (command.kind === "register") model.register({ nodes: (this.nodes = command.nodes) });
    if (command.kind === "erase") erase(model, command);
    if (command.kind === "reset") {
      model.reset();
      this.nodes = undefined;
    }
    this.commands.push(command);
    return false;
  }

  prefix(count) {
    const history = new History();
    for (const command of this.commands.slice(0, count)) history.add(command);
    return history;
  }
}
