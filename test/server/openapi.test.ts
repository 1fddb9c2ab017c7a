import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import * as z from "zod";
import { ADMIN_PATHS } from "../../src/server/admin.js";
import { COMMANDS } from "../../src/server/command-table.js";
import { EVENT_ROUTES, ROUTES } from "../../src/server/routes.js";
import { dataPaths } from "../../src/storage/directory.js";
import { newDirectory } from "../storage/servers.js";
import { serve } from "./wire.js";

const readDoc = (name) => readFileSync(new URL(`../../docs/${name}`, import.meta.url), "utf8");
const source = parse(readDoc("openapi.yaml"), { maxAliasCount: -1 });
const inline = (tree) =>
  JSON.parse(JSON.stringify(tree), (_, value) =>
    value?.$ref
      ? inline(
          value.$ref
            .split("/")
            .slice(1)
            .reduce((node, key) => node[key], source),
        )
      : value,
  );
const paths = inline(source.paths);
const check = (schema, value) => schema && z.fromJSONSchema(schema).parse(value);

test("the OpenAPI file and the reference list the server's routes and opcodes", () => {
  const withEvent = [...EVENT_ROUTES.keys()].map((name) => `/${name}/{event}`);
  const routes = [...ROUTES.keys(), ...withEvent, "/get/{name}/{key}", ...ADMIN_PATHS];
  expect(Object.keys(paths).sort()).toEqual(routes.toSorted());
  const reference = readDoc("protocol.md");
  for (const route of routes) expect(reference).toContain(` ${route}\``);
  for (const opcode of [...COMMANDS.keys()].filter((each) => each < 0x8000))
    expect(reference).toContain(`0x${opcode.toString(16).padStart(4, "0")}`);
});

test("each example, sent in the file's order, gets the reply that the file describes", async () => {
  const server = await serve({ paths: dataPaths(newDirectory()), testMode: true, prepare: undefined });
  for (const [template, { servers = source.servers, ...operations }] of Object.entries(paths)) {
    const [[method, { parameters = [], requestBody, responses }]] = Object.entries(operations);
    const path = parameters.reduce((text, { name, example }) => text.replace(`{${name}}`, example), template);
    for (const { url } of servers) {
      const call = url.endsWith(":8090") ? server.admin : server.call;
      for (const [type, { schema, example }] of Object.entries(
        requestBody?.content ?? { "text/plain": {} },
      )) {
        check(schema, example);
        const reply = await call(`${method.toUpperCase()} ${path}`, example, { "Content-Type": type });
        expect(reply.status, `${template}: ${reply.raw}`).toBe(200);
        check(responses[200].content[reply.headers["content-type"].split(";")[0]].schema, reply.body);
      }
      const refusal = await call(`DELETE ${path}`);
      expect([refusal.status, refusal.headers.allow]).toEqual([405, method]);
      check(responses.default.content["application/json"].schema, refusal.body);
    }
  }
});
