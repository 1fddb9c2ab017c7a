import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Page } from "playwright-core";
import { launchBrowser } from "../../scripts/browser.js";
import type { RunningServer } from "../../scripts/servers.js";
import { Generator } from "../load/generator.js";
import { Traffic } from "../load/traffic.js";
import { post, withServer } from "../server.js";
import { median, selected, type Settings, type Suite } from "../suite.js";
import { formatFigure, markdownTable } from "../table.js";
import { fill, WARM_UP_SECONDS } from "../trials.js";
import { purchases } from "../workloads/purchases.js";
import { eventNode, tableNode } from "../workloads/workload.js";

/** Each view that asks the server for something, and what it draws last. */
const VIEWS = {
  Overview: { hash: "overview", last: "tbody tr" },
  Pipeline: { hash: "pipeline", last: ".detail .gauge" },
  Entities: { hash: "entities", last: ".tile" },
};
type View = (typeof VIEWS)["Overview"];

const CLOSED = "about:blank";
const BATCH_EVENTS = 100_000;

const isQuick = ({ seconds }: Settings): boolean => seconds < 1;

/** The processor time of all of a process's threads. The usual count, in hundredths of a second, is too coarse. */
function exactCpuSeconds(pid: number): number {
  const threadNs = (thread: string) =>
    parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, "utf8"));
  return readdirSync(`/proc/${pid}/task`).reduce((sum, thread) => sum + threadNs(thread), 0) / 1e9;
}

/** Loads the console afresh, and gives the milliseconds until the page had drawn the view, by its own clock. */
async function open(page: Page, server: RunningServer, { hash, last }: View, name = ""): Promise<number> {
  await page.goto(CLOSED);
  await page.goto(`${server.adminUrl}/#/${hash}/${name}`, { waitUntil: "commit" });
  return page.evaluate<number>(`new Promise((resolve) => {
    const look = () => document.querySelector("${last}") && resolve(performance.now());
    new MutationObserver(look).observe(document, { childList: true, subtree: true });
    look();
  })`);
}

/** One thread answers every request, so each per cent of a core that the console takes is one of throughput. */
async function idleCost(page: Page, settings: Settings): Promise<string> {
  const workload = purchases();
  Object.assign(workload.nodes[0], { keep_events_for: "1h" });
  const seconds = (isQuick(settings) ? 1 : 3) * settings.seconds * settings.runs;
  return withServer("freshet", settings, async (server) => {
    await fill(server, new Traffic(workload));
    async function corePercent(): Promise<number> {
      const before = exactCpuSeconds(server.pid);
      await sleep(1000 * seconds);
      return (100 * (exactCpuSeconds(server.pid) - before)) / seconds;
    }
    await sleep(1000 * settings.seconds);
    const closed = await corePercent();
    const rows = [["None", closed.toFixed(2), ""]];
    for (const [name, view] of Object.entries(VIEWS)) {
      await open(page, server, view);
      await sleep((1000 * settings.seconds) / 3);
      const percent = await corePercent();
      rows.push([name, percent.toFixed(2), (percent - closed).toFixed(2)]);
    }
    return markdownTable(["View that is open", "Idle server, % of a core", "The console's share"], rows);
  });
}

/** The direct check. Phases alternate on one process, and each open one is set against its two neighbours. */
async function loadedCost(page: Page, settings: Settings): Promise<string> {
  const traffic = new Traffic(purchases());
  return withServer("freshet", settings, async (server) => {
    await post(server, "/register", { nodes: traffic.workload.nodes });
    return Generator.use(server.tcpPort, traffic.tape, settings, async (load) => {
      async function eventsPerCpuSecond(view?: View): Promise<number> {
        await (view ? open(page, server, view) : page.goto(CLOSED));
        // The browser shares the machine, and is busy for a moment after a page load.
        await load.play({ seconds: WARM_UP_SECONDS });
        const before = exactCpuSeconds(server.pid);
        const { requests } = await load.play({ seconds: settings.seconds });
        return requests / (exactCpuSeconds(server.pid) - before);
      }
      await load.play({ untilSent: traffic.tape.intro });
      await load.play({ seconds: WARM_UP_SECONDS });
      const closed = [await eventsPerCpuSecond()];
      const changes = [];
      const views = Array.from({ length: 2 * settings.runs }, () => Object.values(VIEWS)).flat();
      for (const view of isQuick(settings) ? [VIEWS.Overview] : views) {
        const opened = await eventsPerCpuSecond(view);
        closed.push(await eventsPerCpuSecond());
        changes.push(100 * (opened / median(closed.slice(-2)) - 1));
      }
      await traffic.verify(server, load.sent);
      const percents = [median(changes), Math.min(...changes), Math.max(...changes)].map((each) =>
        each.toFixed(1),
      );
      return markdownTable(
        ["Load", "Closed, k events/CPU s", "Open, median change %", "Least", "Most"],
        [["Pushes to 15 features, flat out", formatFigure(median(closed) / 1000), ...percents]],
      );
    });
  });
}

async function fillTable(server: RunningServer, table: string, entities: number): Promise<void> {
  const event = `${table}Event`;
  const features = tableNode(table, event, ["id"], { count: ["count"], seen: ["last_seen"] });
  await post(server, "/register", { nodes: [eventNode(event, { id: "i64" }), features], partial: true });
  for (let from = 0; from < entities; from += BATCH_EVENTS) {
    const bodies = Array.from({ length: Math.min(BATCH_EVENTS, entities - from) }, (_, at) => ({
      id: from + at,
    }));
    await post(server, "/push-batch", { event, bodies });
  }
}

async function opening(page: Page, settings: Settings): Promise<string> {
  const tables = [10, isQuick(settings) ? 1e5 : 1e7].map((entities) => ({
    name: `Of${entities}`,
    entities,
    entitiesMs: [] as number[],
    pipelineMs: [] as number[],
  }));
  return withServer("freshet", settings, async (server) => {
    for (const { name, entities } of tables) await fillTable(server, name, entities);
    await open(page, server, VIEWS.Overview);
    for (let round = 0; round < (isQuick(settings) ? 1 : 15 * settings.runs); round++) {
      for (const table of round % 2 === 0 ? tables : tables.toReversed()) {
        table.pipelineMs.push(await open(page, server, VIEWS.Pipeline, table.name));
        table.entitiesMs.push(await open(page, server, VIEWS.Entities, table.name));
        await page.getByText(`${table.entities.toLocaleString("en-US")} entities`, { exact: true }).waitFor();
      }
    }
    return markdownTable(
      ["Entities in the table", "To its keys and an entity, ms", "To its bytes by feature, ms"],
      tables.map(({ entities, entitiesMs, pipelineMs }) =>
        [entities, median(entitiesMs), median(pipelineMs)].map(formatFigure),
      ),
    );
  });
}

const PARTS = [
  { name: "idle cost", measure: idleCost },
  { name: "loaded cost", measure: loadedCost },
  { name: "opening", measure: opening },
];

export default {
  about:
    "The console in headless Chromium. What it costs is the processor time of a server that has nothing else to do, " +
    "with 10,000 entities and 100,000 retained events; the same under full load checks that, within a much wider noise. " +
    "Opening is from the start of a page load, with the console's files in the browser's cache.",
  async run(settings) {
    if (!settings.servers.includes("freshet")) return [];
    const tables = [];
    const browser = await launchBrowser();
    try {
      for (const { measure } of selected(PARTS, settings)) {
        const page = await browser.newPage();
        tables.push(await measure(page, settings));
        await page.close();
      }
    } finally {
      await browser.close();
    }
    return tables;
  },
} satisfies Suite;
