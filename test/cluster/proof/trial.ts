/** A cluster under a recorded load, and the verdict on it. */
import { mkdtemp, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFailed, onTestFinished, vi } from "vitest";
import { Cluster } from "../../../scripts/cluster.js";
import * as bv from "../../../src/sdk/index.js";
import { check } from "../history/check.js";
import { FIRST_TABLES } from "../history/pipeline.js";
import { Recorder } from "../history/recorder.js";
import { replayRows } from "./replay.js";

export const PATIENTLY = { timeout: 90_000, interval: 50 };
/** With six partitions, each is on two of the three nodes, and no node has them all. */
export const OVERLAPPING = { partitions: 6, holds: ["0-3", "2-5", "0-1,4-5"] };
export const REPLICATED = { partitions: 1, holds: ["all", "all", "all"] };

export class Trial {
  readonly recorder: Recorder;
  /** What was done to the cluster, and when by the history's clock. */
  readonly faults: string[] = [];
  private readonly apps: bv.App[] = [];

  private constructor(readonly cluster: Cluster) {
    this.recorder = new Recorder(cluster.options.partitions > 1);
  }

  static async start(options): Promise<Trial> {
    const trial = new Trial(await Cluster.start(options));
    const { cluster, recorder, faults } = trial;
    onTestFailed(async () => {
      const file = join(await mkdtemp(join(tmpdir(), "history-")), "trial.json");
      const { failures } = recorder;
      const { timeOrigin } = performance;
      await writeFile(
        file,
        JSON.stringify({ timeOrigin, faults, failures, log: cluster.log, ...recorder.history }),
      );
      console.error(`The history and the nodes' logs are in ${file}`);
    });
    onTestFinished(async () => {
      await Promise.allSettled([recorder.stop(), cluster.stop(), ...trial.apps.map((app) => app.close())]);
    });
    const app = trial.connect(cluster.nodes[0].server.tcpUrl);
    await vi.waitFor(() => app.register(...FIRST_TABLES), PATIENTLY);
    return trial;
  }

  connect(urls: string | string[], options?): bv.App {
    const app = bv.connect(urls, options);
    this.apps.push(app);
    return app;
  }

  /** A client of every node, which starts at the one given. */
  connectFrom(first: number, url: "tcpUrl" | "httpUrl", options?): bv.App {
    const { nodes } = this.cluster;
    const random = vi.spyOn(Math, "random").mockReturnValue((first + 0.5) / nodes.length);
    try {
      return this.connect(
        nodes.map(({ server }) => server[url]),
        options,
      );
    } finally {
      random.mockRestore();
    }
  }

  note(fault: string): void {
    this.faults.push(`${Math.round(performance.now())} ${fault}`);
  }

  /** Resolves once this many more pushes are acknowledged, so that a trial is as long on any machine. */
  async progress(pushes = 100): Promise<void> {
    const wanted = this.recorder.ackedCount + pushes;
    await vi.waitUntil(() => this.recorder.ackedCount >= wanted, PATIENTLY);
  }

  /** Stops the clients, and checks their history, every node's rows, and a replay of the log. */
  async judge(nodes = this.cluster.nodes): Promise<void> {
    const { cluster, recorder } = this;
    await recorder.stop();
    await cluster.settled(nodes);
    const apps = nodes.map(({ server }) => this.connect(server.tcpUrl));
    let rowsOfNodes, replayed;
    // A push of unknown outcome may still land, so the state counts only if it was the same before and after.
    await vi.waitFor(async () => {
      const before = await apps[0].batchGet(recorder.entities);
      rowsOfNodes = await Promise.all(nodes.map(({ id }, at) => recorder.readFinals(id, apps[at])));
      replayed = await replayRows(cluster, recorder.entities, "Visit");
      expect(await apps[0].batchGet(recorder.entities)).toEqual(before);
    }, PATIENTLY);

    expect(check(recorder.history).slice(0, 10)).toEqual([]);
    expect(replayed.filter(Boolean).length).toBeGreaterThan(replayed.length / 2);
    for (const rows of rowsOfNodes) {
      expect(rows).toEqual(rowsOfNodes[0]);
      expect(rows.map((row, at) => replayed[at] && row)).toEqual(replayed);
    }
  }
}
