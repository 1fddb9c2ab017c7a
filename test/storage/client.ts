import { Commands } from "../../src/server/commands.js";
import { Database } from "../../src/storage/database.js";
import { dataPaths } from "../../src/storage/directory.js";
import { Store } from "../../src/storage/store.js";
import { Harness } from "../support/harness.js";

/** The harness on a data directory. Its requests do not wait for the log, and nothing runs in the background. */
export class Client extends Harness {
  /** The replies to the latest request, for whoever wants to know when they may leave. */
  replies;

  static async open(dataDir, now, options = {}) {
    return new Client().at(now).attach(await Store.open(dataPaths(dataDir), options));
  }

  serve() {}

  attach(store, options = {}) {
    this.database = new Database(store.engine, { clock: () => this.now }, store);
    this.commands = new Commands(this.database, { testMode: true, ...options });
    return this;
  }

  run(...request) {
    return (this.replies = super.run(...request));
  }
}
