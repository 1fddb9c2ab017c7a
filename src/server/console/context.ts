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

/** Makes one `T` for each server, when it is first asked for. */
export function perServer<T extends object>(make: (commands: Commands) => T): (commands: Commands) => T {
  const made = new WeakMap<Commands, T>();
  return (commands) => made.get(commands) ?? made.set(commands, make(commands)).get(commands)!;
}
