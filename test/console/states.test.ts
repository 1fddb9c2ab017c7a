import { once } from "node:events";
import { createServer, request } from "node:http";
import { expect, onTestFinished, test, vi } from "vitest";
import { Opcode } from "../../src/codec/frame.js";
import { dataPaths } from "../../src/storage/directory.js";
import { EventCursor } from "../../src/storage/event-cursor.js";
import { feature, table } from "../behaviour/build.js";
import { newDirectory } from "../storage/servers.js";
import {
  card,
  eventually,
  newPage,
  open,
  order,
  pushForm,
  serveShop,
  SHOP,
  textOf,
  valueOf,
} from "./page.js";

test("an empty server, an empty table and an unknown key each say what to do, and fill in by themselves", async () => {
  const server = await serveShop({ prepare: undefined });
  const page = await open(server);
  const main = page.getByRole("main");
  await textOf(card(page, "Disk and snapshots")).toContain("in memory only");
  for (const view of ["Overview", "Pipeline", "Try it", "Entities"]) {
    await page.getByRole("link", { name: view }).click();
    await textOf(main).toMatch(new RegExp(`^${view} .*Nothing is registered yet .*freshet register`));
  }
  await server.run(Opcode.Register, { nodes: SHOP });
  await textOf(main).toContain("User has no entities here yet");
  await server.push(order("ann"));
  await textOf(valueOf(page, "orders")).toBe("1");
  await page.show("entities/User?key=bob");
  await textOf(main).toContain("No entity has this key");
  await server.push(order("bob"), order("bob"));
  await textOf(valueOf(page, "orders")).toBe("2");
});

test("a stopped server leaves the last values marked as old; its recovery is shown, and then it is live again", async () => {
  const paths = dataPaths(newDirectory());
  const server = await serveShop({ paths });
  await server.push(order("ann"));
  const page = await open(server, "entities");
  const status = page.getByRole("banner").getByRole("status");
  await textOf(valueOf(page, "orders")).toBe("1");
  await textOf(status).toBe("Live");
  await server.close();
  await textOf(status).toBe("Disconnected");
  await textOf(page.getByRole("alert")).toMatch(
    /The server did not answer.*how things stood at \d\d:\d\d:\d\d/,
  );
  await textOf(valueOf(page, "orders")).toBe("1");
  await page.show("try");
  await pushForm(page, { user: "ann" });
  await textOf(card(page, "What changed")).toContain("may or may not have been applied");
  await page.show("entities");

  const restarted = await serveShop({
    paths,
    admin: { host: "127.0.0.1", port: server.adminPort },
    prepare: async () => await textOf(status).toBe("Recovering"),
  });
  await restarted.push(order("ann"));
  await textOf(valueOf(page, "orders")).toBe("2");
  await textOf(status).toBe("Live");
  expect(await page.getByRole("alert").count()).toBe(0);
});

test("a server at its memory limit says so above the view", async () => {
  const server = await serveShop({ memoryBytesMax: 10_000 });
  await server.push(...Array.from({ length: 200 }, (_, user) => order(`u${user}`)));
  const page = await open(server, "pipeline");
  await textOf(page.getByRole("alert")).toMatch(/Requests are being refused.*memory_limit/);
});

test("a backfill shows its progress until it ends, and the pipeline then has its features or its failure", async () => {
  const server = await serveShop();
  await server.push(order("ann"), order("bob"));
  const page = await open(server, "pipeline");
  const main = page.getByRole("main");
  const shops = table("Shop", "Order", ["shop"], { orders: feature("count") });
  /** Starts a backfill that waits at its first read, until that is failed or let go. */
  async function start() {
    const gate = {};
    const opened = new Promise((resolve, reject) => Object.assign(gate, { resolve, reject }));
    const fill = vi.spyOn(EventCursor.prototype, "fill").mockImplementation(() => opened);
    await server.run(Opcode.Register, { nodes: [shops], partial: true, backfill: true, wait: false });
    await textOf(card(page, "Backfilling 1 feature")).toContain("0 of 2 events");
    fill.mockRestore();
    return gate;
  }
  (await start()).reject(new Error("a bad disk"));
  await textOf(page.getByRole("alert")).toMatch(/^The latest backfill failed.*a bad disk.*read_failed/);
  (await start()).resolve(true);
  await textOf(main).toMatch(/^Pipeline 1 event · 4 tables/);
  await textOf(main).not.toMatch(/backfill/i);
});

test("a read that fails shows the server's reason", async () => {
  const huge = table("User", "Order", ["user"], { shops: feature("last_n", { field: "shop", n: 100 }) });
  const server = await serveShop({ nodes: [SHOP[0], huge] });
  for (let index = 0; index < 80; index++) await server.push(order("ann", { shop: "s".repeat(60_000) }));
  const page = await open(server, "entities");
  await textOf(page.getByRole("alert")).toContain("The entity could not be read. reply_too_large");
  await page.show("try");
  await pushForm(page, { user: "ann" });
  await textOf(card(page, "What changed")).toContain("Pushed. The rows are too large to show");
});

test("behind a proxy it works under a path, and takes the proxy's error page for a lost connection", async () => {
  const server = await serveShop();
  await server.push(order("ann"));
  const proxy = createServer((incoming, response) => {
    const { url, method, headers } = incoming;
    if (!url.startsWith("/freshet/")) return void response.writeHead(404).end();
    const onward = {
      host: "127.0.0.1",
      port: server.adminPort,
      path: url.slice("/freshet".length),
      method,
      headers,
    };
    incoming
      .pipe(request(onward, (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers))))
      .on("error", () => response.writeHead(502).end("<h1>Bad gateway</h1>"));
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void proxy.close());
  await once(proxy, "listening");
  const page = await newPage();
  await page.goto(`http://127.0.0.1:${proxy.address().port}/freshet/#/entities`);
  await textOf(valueOf(page, "orders")).toBe("1");
  await server.close();
  await textOf(page.getByRole("alert")).toMatch(/^Disconnected/);
});

test("a hidden tab asks the server for nothing", async () => {
  const page = await open(await serveShop());
  await card(page, "Tables").getByRole("link", { name: "User" }).waitFor();
  // Headless Chromium never hides a tab.
  const setHidden = (value) =>
    page.evaluate((hidden) => {
      Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
    }, value);
  await setHidden(true);
  await page.waitForTimeout(500);
  let requests = 0;
  page.on("request", () => requests++);
  await page.waitForTimeout(3500);
  expect(requests).toBe(0);
  await setHidden(false);
  await eventually(() => requests).toBeGreaterThan(0);
});
