/** The forms that a setting's text may take. */
import { readFile } from "node:fs/promises";
import { isIP } from "node:net";
import { parseDuration } from "../core/duration.js";
import type { Address } from "../server/listener.js";
import { CommandError, ExitCode } from "./failure.js";

/** A way to read a setting's text; undefined if it does not fit. */
export interface Form<T> {
  expects: string;
  parse(text: string): T | undefined;
}

export const text: Form<string> = { expects: "some text", parse: (value) => value || undefined };
export const ip: Form<string> = {
  expects: "an IP address",
  parse: (value) => (isIP(value) ? value : undefined),
};

export const integer = (min: number, max: number): Form<number> => ({
  expects: `an integer from ${min} to ${max}`,
  parse: (value) =>
    /^\d+$/.test(value) && Number(value) >= min && Number(value) <= max ? Number(value) : undefined,
});

export const port = integer(0, 65_535);

export const address: Form<Address> = {
  expects: "IP:PORT, such as 127.0.0.1:8080",
  parse(value) {
    const [, bracketed, plain, digits = ""] = /^(?:\[(.+)\]|([^:]+)):(\d+)$/.exec(value) ?? [];
    const [host, number] = [ip.parse(bracketed ?? plain ?? ""), port.parse(digits)];
    return host === undefined || number === undefined ? undefined : { host, port: number };
  },
};

export const oneOf = <T>(choices: Record<string, T>): Form<T> => ({
  expects: `one of ${Object.keys(choices).join(", ")}`,
  parse: (value) => (Object.hasOwn(choices, value.toLowerCase()) ? choices[value.toLowerCase()] : undefined),
});

export const toggle = oneOf({ true: true, false: false, 1: true, 0: false });
export const level = oneOf({ trace: "trace", debug: "debug", info: "info", warn: "warn", error: "error" });
export const ack = oneOf({
  synced: "synced",
  written: "written",
  "per-event": "synced",
  periodic: "written",
} as const);

export const timeout: Form<number> = {
  expects: 'a duration of up to 24 days, such as "90s"',
  parse: (value) => ((parseDuration(value) ?? Infinity) < 2 ** 31 ? parseDuration(value) : undefined),
};

export const size: Form<number> = {
  expects: 'a size above zero, such as "512MiB" or "8GB"',
  parse(value) {
    const [, digits, prefix, binary] = /^(\d+(?:\.\d+)?) ?(?:([kmgt])(i?))?b?$/i.exec(value) ?? [];
    const unit = (binary ? 1024 : 1000) ** " kmgt".indexOf(prefix?.toLowerCase() ?? " ");
    return Math.floor(Number(digits) * unit) || undefined;
  },
};

const TOKEN_CHARS_MIN = 16;

export const tokenList: Form<string[]> = {
  expects: `tokens separated by commas, each of at least ${TOKEN_CHARS_MIN} printable ASCII characters`,
  parse(value) {
    const tokens = value.split(",").map((token) => token.trim());
    return tokens.every((token) => token.length >= TOKEN_CHARS_MIN && /^[!-~]+$/.test(token))
      ? tokens
      : undefined;
  },
};

/** Reads a setting from its flag, its variable or its YAML key. Any of the three may be "". */
export type Setting = <T>(form: Form<T>, flag: string, variable?: string, key?: string) => T | undefined;

export const usageError = (message: string) => new CommandError(message, ExitCode.usage);

export async function readText(path: string): Promise<string> {
  return readFile(path, "utf8").catch((error: Error) =>
    Promise.reject(usageError(`cannot read ${path}: ${error.message}`)),
  );
}
