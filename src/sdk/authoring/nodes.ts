/** Declarations as the server takes them. */
import { quote } from "../../core/errors.js";
import { describe, isPlainObject } from "./options.js";

/** A node of a register payload, written by hand or by another client. The server checks it. */
export interface RawNode {
  readonly kind: string;
  readonly name: string;
  readonly [member: string]: unknown;
}

export interface EventNode<Name extends string = string> extends RawNode {
  readonly name: Name;
  readonly schema: { fields: Record<string, string>; optional_fields: string[] };
  readonly dedupe_key?: string;
  readonly dedupe_window_ms?: number;
  readonly dedupe_window?: string;
}

export interface ChainOp {
  readonly op: string;
  readonly [member: string]: unknown;
}

/** Registered globally, so that a command line recognises declarations made by another copy of the SDK. */
export const NODES: unique symbol = Symbol.for("freshet.nodes");

/** An event or a table. It lists the nodes that it needs, upstreams first. */
export interface Declaration {
  readonly name: string;
  readonly [NODES]: readonly RawNode[];
}

/**
 * Whether a value was made by `event` or `table`.
 * @example await app.register(Object.values(await import("./features.js")).filter(bv.isDeclaration));
 */
export function isDeclaration(value: unknown): value is Declaration {
  return typeof value === "object" && value !== null && NODES in value;
}

/**
 * The body of `POST /register` for these declarations: each node once, after the event that it reads.
 * @example writeFileSync("features.json", JSON.stringify(bv.registerPayload([Payer, Card])));
 */
export function registerPayload(declarations: readonly (Declaration | RawNode)[]): { nodes: RawNode[] } {
  const nodes = new Map<string, RawNode>();
  for (const node of declarations.flatMap(nodesOf)) {
    const earlier = nodes.get(node.name) ?? node;
    if (earlier !== node && textOf(earlier) !== textOf(node)) {
      throw new TypeError(`two different declarations are named ${quote(node.name)}`);
    }
    nodes.set(node.name, earlier);
  }
  return { nodes: [...nodes.values()] };
}

function nodesOf(declaration: Declaration | RawNode): readonly RawNode[] {
  if (isDeclaration(declaration)) return declaration[NODES];
  if (isPlainObject(declaration) && typeof declaration.name === "string") return [declaration];
  throw new TypeError(`only events, tables and named nodes can be registered; got ${describe(declaration)}`);
}

const textOf = (node: RawNode): string =>
  JSON.stringify(node, (_, value: unknown) => (typeof value === "bigint" ? `${value}n` : value));
