/** A push as code to copy. A token is never in it: the code reads one from the environment. */
import type { Row } from "../../src/server/console/api.js";
import { type Language, membersOf, toLiteral } from "./literal.js";

export interface Push {
  url: string;
  needsToken: boolean;
  event: string;
  data: Row;
}

const block = (data: Row, language: Language, indent: string): string =>
  `{\n${membersOf(data, language)
    .map((member) => `${indent}${member},\n`)
    .join("")}}`;

const shellWord = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;

function curl({ url, needsToken, event, data }: Push): string {
  const authorization = needsToken ? ['-H "Authorization: Bearer $FRESHET_TOKEN"'] : [];
  const target = shellWord(`${url}/push/${event}`);
  return [`curl ${target}`, ...authorization, `-d ${shellWord(toLiteral(data))}`].join(" \\\n  ");
}

function typescript({ url, needsToken, event, data }: Push): string {
  return `import * as bv from "freshet";

const app = bv.connect(${toLiteral(url)}${needsToken ? ", { token: process.env.FRESHET_TOKEN }" : ""});
await app.push(${toLiteral(event)}, ${block(data, "typescript", "  ")});
await app.close();`;
}

function python({ url, needsToken, event, data }: Push): string {
  const [scheme, host] = url.split("//");
  const connect = needsToken
    ? `token = quote(os.environ["FRESHET_TOKEN"], safe="")\napp = bv.App(f"${scheme}//:{token}@${host}")`
    : `app = bv.App(${toLiteral(url)})`;
  return `${needsToken ? "import os\nfrom urllib.parse import quote\n\n" : ""}import beava as bv

${connect}
app.push(${toLiteral(event)}, ${block(data, "python", "    ")})`;
}

export const SNIPPETS = { curl, TypeScript: typescript, Python: python };

/** A listener on every interface is reached by the name that the console was. */
export function dataUrl(httpAddress: string, page: { protocol: string; hostname: string }): string {
  return `${page.protocol}//${httpAddress.replace(/^(?:0\.0\.0\.0|\[::\])(?=:)/, page.hostname)}`;
}
