/** The built page. Its files are read once, by listing them, so no request's path ever reaches the disk. */
import { readdir, readFile } from "node:fs/promises";
import { extname } from "node:path";

export interface File {
  bytes: Buffer;
  type: string;
  cacheControl: string;
}

/** The same place whether this module runs from src/ or from dist/. */
const BUILT = new URL("../../../dist/console/", import.meta.url);

const TYPES: Record<string, string> = {
  ".html": "text/html",
  ".js": "text/javascript",
  ".css": "text/css",
  ".svg": "image/svg+xml",
  ".txt": "text/plain",
};

async function load(name: string): Promise<File> {
  const extension = extname(name);
  const isNamedByHash = extension !== ".html" && extension !== ".txt";
  return {
    bytes: await readFile(new URL(name, BUILT)),
    type: `${TYPES[extension]}; charset=utf-8`,
    cacheControl: isNamedByHash ? "max-age=31536000, immutable" : "no-cache",
  };
}

async function loadAll(): Promise<Map<string, File>> {
  const files = new Map([["/", await load("index.html")]]);
  for (const name of await readdir(new URL("assets", BUILT)))
    files.set(`/assets/${name}`, await load(`assets/${name}`));
  return files;
}

let files: Map<string, File> | undefined;

export const fileAt = async (path: string): Promise<File | undefined> =>
  (files ??= await loadAll()).get(path);
