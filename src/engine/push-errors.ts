import { MalformedError, type Reader } from "../codec/reader.js";
import { readTree, type Tree } from "../codec/tree.js";
import { FreshetError, quote } from "../core/errors.js";
import { CONTROL_CHARACTER } from "../core/text.js";
import { isRecord } from "../pipeline/payload.js";

/** An event whose own bytes are not well-formed, as opposed to its envelope's. */
export class MalformedEventError extends FreshetError {}

function hasControl(tree: Tree): boolean {
  if (typeof tree === "string") return CONTROL_CHARACTER.test(tree);
  return Array.isArray(tree) ? tree.some(hasControl) : memberWithControl(tree) !== undefined;
}

/** The first member of an object that holds a control character, in its name or anywhere in its value. */
function memberWithControl(tree: Tree): string | undefined {
  if (!isRecord(tree) || tree instanceof Uint8Array) return undefined;
  return Object.keys(tree).find((name) => CONTROL_CHARACTER.test(name) || hasControl(tree[name] as Tree));
}

function controlCharacter(document: Tree, isEnvelope: boolean): FreshetError | undefined {
  const { event, body, data } = (isEnvelope ? (document ?? {}) : { body: document }) as Record<string, Tree>;
  const path = hasControl(event ?? null) ? "event" : memberWithControl(body ?? data);
  if (path === undefined) return undefined;
  const reason = `${quote(path)} holds a control character; only tab, LF and CR are allowed`;
  return new FreshetError("control_character_in_string", reason, { path });
}

export interface Place {
  /** Whether the fault was met inside an event's own fields. */
  isInBody: boolean;
  isEnvelope: boolean;
  /** For one event of a batch. */
  item?: { index: number; start: number };
}

/**
 * The fast path stops at the first fault that it meets. This reads the push again, slowly, so that what is
 * reported does not depend on the order of fields: bad syntax comes first, then control characters.
 */
export function explainRefusal(
  error: unknown,
  reader: Reader,
  { isInBody, isEnvelope, item }: Place,
): unknown {
  if (!(error instanceof FreshetError)) return error;
  let fault = error;
  try {
    reader.at = item?.start ?? reader.start;
    if (!(error instanceof MalformedError))
      fault = controlCharacter(readTree(reader, -2), isEnvelope) ?? error;
  } catch (malformed) {
    fault = malformed as MalformedError;
  }
  const prefix = item === undefined ? undefined : `bodies[${item.index}]`;
  const path = [prefix, fault.path].filter((part) => part !== undefined).join(".") || undefined;
  const message = prefix === undefined ? fault.message : `${prefix}: ${fault.message}`;
  if (!(fault instanceof MalformedError))
    return new FreshetError(fault.code, message, { status: fault.status, path });
  return new MalformedEventError(isInBody ? "invalid_event" : "invalid_json_body", message, { path });
}
