/** Everything that the console can ask. Features are read and events pushed by the server's own commands. */
import * as z from "zod";
import { Opcode } from "../../codec/frame.js";
import { invalidRequest } from "../../engine/request.js";
import { Access } from "../access.js";
import { call } from "../call.js";
import { enginesOf } from "../cluster-node.js";
import type { Api, Explanation, Row } from "./api.js";
import type { Context } from "./context.js";
import { pageKeys } from "./keys.js";
import { encodedPipeline } from "./pipeline.js";
import { sizesOf } from "./sizes.js";
import { statusOf } from "./status.js";
import { tryEvent } from "./try-event.js";

const KEYS_PER_PAGE_MAX = 200;

export interface Endpoint<Reply = unknown> {
  /** It takes any one of these. */
  needs: Access;
  /** Bytes are a reply that is JSON already. */
  answer(context: Context, body: unknown): Reply | Promise<Reply>;
}

function endpoint<Shape extends z.ZodRawShape, Reply>(
  needs: Access,
  shape: Shape,
  answer: (context: Context, request: z.infer<z.ZodObject<Shape>>) => Reply | Promise<Reply>,
): Endpoint<Reply> {
  const schema = z.object(shape);
  return {
    needs,
    answer(context, body) {
      const { data, error } = schema.safeParse(body);
      if (error === undefined) return answer(context, data);
      throw invalidRequest(error.issues[0].path.join(".") || "<body>", error.issues[0].message);
    },
  };
}

const index = z.int32().nonnegative();
const entity = { table: z.string(), key: z.array(z.string()) };

const endpoints: { [Name in keyof Api]: Endpoint<Api[Name]["reply"] | Uint8Array> } = {
  status: endpoint(Access.All, { since: z.number() }, (context, { since }) => statusOf(context, since)),
  // As with the pipeline command: a writer needs the schemas too, and they hold no entity's data.
  pipeline: endpoint(Access.All, {}, ({ commands }) => encodedPipeline(commands)),
  sizes: endpoint(Access.Read, {}, async ({ commands }) => ({ tables: await sizesOf(commands) })),
  keys: endpoint(
    Access.Read,
    { table: z.string(), cursor: z.tuple([index, index]), limit: z.int().min(1).max(KEYS_PER_PAGE_MAX) },
    ({ commands }, { table, cursor, limit }) => pageKeys(enginesOf(commands), table, cursor, limit),
  ),
  get: endpoint(
    Access.Read,
    entity,
    ({ commands, access }, request) => call(commands, Opcode.Get, request, access) as Promise<Row>,
  ),
  explain: endpoint(
    Access.Read,
    { ...entity, limit: index },
    async ({ commands, access }, request) =>
      (await call(commands, Opcode.Explain, request, access)) as unknown as Explanation,
  ),
  try: endpoint(Access.Write, { event: z.string(), data: z.unknown() }, (context, { event, data }) =>
    tryEvent(context, event, data),
  ),
};

export const ENDPOINTS = new Map<string, Endpoint>(
  Object.entries(endpoints).map(([name, each]) => [`/api/${name}`, each]),
);
