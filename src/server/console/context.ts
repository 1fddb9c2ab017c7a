import type { Access, Tokens } from "../access.js";
import type { Commands } from "../commands.js";
import type { Connections } from "../connections.js";

export interface ConsoleSettings {
  tokens: Tokens;
  connections: Connections;
  /** The data listener's `ip:port`, once it is bound. */
  httpAddress?: string;
}

/** What an answer to the console has to work with. */
export interface Context extends ConsoleSettings {
  commands: Commands;
  access: Access;
}
