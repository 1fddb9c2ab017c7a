/** Pipelines as users keep them: a module that exports events and tables, or a register payload in JSON. */
import { readFileSync, statSync } from "node:fs";
import { extname, relative, resolve, sep } from "node:path";
import type { ModuleCache } from "jiti";
import { JsonReader } from "../codec/json-reader.js";
import { readDocument, type Tree } from "../codec/tree.js";
import { decodeText, encodeText } from "../core/text.js";
import { describeReadError } from "../files/source.js";
import type { Declaration, RawNode } from "../sdk/authoring/nodes.js";

const POLL_MS = 150;

/** For each pipeline, the files that its last load read, and how each stood then. */
const sources = new Map<string, Map<string, string>>();

/** Reads the file afresh each time. Errors start with the file and, where known, the line. */
export async function loadPipeline(path: string): Promise<{ nodes: RawNode[] }> {
  const file = resolve(path);
  const stamps = new Map([[file, stampOf(file)]]);
  const modules: ModuleCache = {};
  try {
    const extension = extname(file).toLowerCase();
    if (!/^\.(json|[cm]?[jt]s)$/.test(extension)) {
      const hint = extension === ".py" ? "; a Python pipeline registers itself with app.register()" : "";
      throw new Error(`a pipeline is a .ts, .js or .json file${hint}`);
    }
    const text = new TextDecoder().decode(readFileSync(file));
    return { nodes: extension === ".json" ? parseNodes(text) : await runModule(file, text, modules) };
  } catch (error) {
    throw new Error(describeLoadError(error, path, Object.keys(modules)), { cause: error });
  } finally {
    for (const imported of Object.keys(modules)) {
      if (imported !== file && !imported.includes(`${sep}node_modules${sep}`))
        stamps.set(imported, stampOf(imported));
    }
    sources.set(file, stamps);
  }
}

/**
 * Calls `onChange` when the file, or a module that it imported, has changed; returns a function that stops.
 * It polls, since that also sees editors that save by renaming and folders mounted into a container.
 */
export function watchPipeline(path: string, onChange: () => void): () => void {
  const file = resolve(path);
  if (!sources.has(file)) sources.set(file, new Map([[file, stampOf(file)]]));
  let isSettling = false;
  const timer = setInterval(() => {
    const stamps = sources.get(file)!;
    const changed = [...stamps].filter(([source, stamp]) => stampOf(source) !== stamp);
    for (const [source] of changed) stamps.set(source, stampOf(source));
    // Waiting for one quiet poll keeps a half-written file from being loaded.
    if (isSettling && changed.length === 0) onChange();
    isSettling = changed.length > 0;
  }, POLL_MS);
  return () => clearInterval(timer);
}

function stampOf(file: string): string {
  try {
    const { ino, size, mtimeMs } = statSync(file);
    return `${ino} ${size} ${mtimeMs}`;
  } catch {
    return "unreadable";
  }
}

function parseNodes(text: string): RawNode[] {
  const bytes = encodeText(text);
  const reader = new JsonReader().reset(bytes);
  let payload: Tree;
  try {
    payload = readDocument(reader);
  } catch (error) {
    const line = decodeText(bytes, 0, reader.at).split("\n").length;
    throw new Error(
      `line ${line} is not valid JSON: ${(error as Error).message.replace(/ at byte \d+$/, "")}`,
    );
  }
  const nodes: unknown = Array.isArray(payload) ? payload : (payload as { nodes?: unknown } | null)?.nodes;
  if (!Array.isArray(nodes)) throw new Error('expected {"nodes": [...]}, as POST /register takes');
  return nodes as RawNode[];
}

async function runModule(file: string, text: string, modules: ModuleCache): Promise<RawNode[]> {
  const [{ createJiti }, sdk] = await Promise.all([import("jiti"), import("../sdk/index.js")]);
  // The running copy of the SDK stands in for "freshet", so the user's folder needs no install.
  const jiti = createJiti(file, { virtualModules: { freshet: sdk }, moduleCache: false, fsCache: false });
  const evaluate = (async: boolean) =>
    jiti.evalModule(text, { filename: file, cache: modules, async, forceTranspile: true });
  let exported: unknown;
  try {
    exported = evaluate(false);
  } catch (error) {
    // Only for a top-level await, since this way leaves plain JavaScript to Node, which never reloads a module.
    if (!(error instanceof SyntaxError)) throw error;
    for (const loaded of Object.keys(modules)) delete modules[loaded];
    exported = await evaluate(true);
  }

  const seen = new Set<unknown>();
  /** Declarations may be exported alone, or in an array or an object. */
  const collect = (value: unknown, depth: number): Declaration[] => {
    if (sdk.isDeclaration(value)) return [value];
    if (typeof value !== "object" || value === null || depth === 0 || seen.has(value)) return [];
    seen.add(value);
    return Object.values(value).flatMap((member) => collect(member, depth - 1));
  };
  const declarations = collect(exported, 3);
  if (declarations.length === 0) {
    throw new Error("exports no events or tables; write `export const Payer = bv.table(...)`");
  }
  return sdk.registerPayload(declarations).nodes;
}

function describeLoadError(error: unknown, path: string, files: string[]): string {
  if (!(error instanceof Error)) return `${path}: ${String(error)}`;
  const shown = (file: string) => (file === resolve(path) ? path : relative("", file));
  const syntax = /^ParseError: (?:.*?: )?(.*?)\s*\n\s*(.+):(\d+):\d+$/.exec(error.message);
  if (syntax !== null) return `${shown(syntax[2])}, line ${syntax[3]}: ${syntax[1]}`;

  const reason =
    "errno" in error && files.length === 0
      ? describeReadError(error)
      : error.message.split("\nRequire stack")[0];
  for (const [, file, line] of (error.stack ?? "").matchAll(/^ +at (?:.*? \()?(.+):(\d+):\d+\)?$/gm)) {
    if (files.includes(file)) return `${shown(file)}, line ${line}: ${reason}`;
  }
  return `${path}: ${reason}`;
}
