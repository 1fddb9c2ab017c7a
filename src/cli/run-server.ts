import { Opcode } from "../codec/frame.js";
import type { Diff } from "../pipeline/diff.js";
import { call } from "../server/call.js";
import { VERSION } from "../server/command-table.js";
import type { Commands } from "../server/commands.js";
import { startServer } from "../server/server.js";
import { type Flags, loadConfig } from "./config.js";
import { CommandError, describeFailure, ExitCode } from "./failure.js";
import { createLog } from "./log.js";
import { stopSignal } from "./serve.js";
import { collectLessOften, widenInlining } from "./v8-flags.js";

/** A slip in a saved file may cost a feature's state, which a backfill restores, but not the events behind it. */
async function refuseDroppingEvents(commands: Commands, payload: object): Promise<void> {
  const reply = await call(commands, Opcode.Register, { ...payload, dry_run: true });
  const { diff } = reply as unknown as { diff: Diff };
  const change = diff.destructive.find(({ kind }) => kind === "retention_change");
  if (change !== undefined)
    throw new CommandError(`this would drop retained events of ${String(change.event)}, which needs --force`);
}

export async function runServer(pipeline: string | undefined, flags: Flags): Promise<void> {
  if (pipeline === undefined && (flags.watch || flags.force)) {
    throw new CommandError("--watch and --force need a pipeline file", ExitCode.usage);
  }
  const { server: options, cluster, logLevel, ignored } = await loadConfig(flags, process.env);
  widenInlining();
  if (cluster) collectLessOften();
  const log = createLog(logLevel);
  // Launchers wait for the bound lines, so those are printed at every level.
  const announcer = createLog("info");
  if (ignored.length > 0)
    log.warn({ kind: "config.ignored", settings: ignored }, "these settings mean nothing to Freshet");

  async function register(commands: Commands, path: string): Promise<void> {
    const { nodes } = await (await import("./pipeline-file.js")).loadPipeline(path);
    const payload = { nodes, partial: true, force: Boolean(flags.force || flags.watch) };
    if (flags.watch && !flags.force) await refuseDroppingEvents(commands, payload);
    const { registry_version, reset } = (await call(commands, Opcode.Register, payload)) as Record<
      string,
      unknown
    >;
    log.info({ kind: "pipeline.registered", file: path, registry_version, reset }, "registered the pipeline");
  }

  let stopped: Promise<string> | undefined;
  const server = await startServer({
    ...options,
    reporter: log,
    join: cluster && (await import("../cluster/node.js")).joinCluster.bind(undefined, cluster),
    async prepare(commands) {
      if (pipeline !== undefined) await register(commands, pipeline);
      // Until now a signal simply ends the process, which loses nothing and does not wait for recovery.
      stopped = stopSignal();
    },
    onBound: (listener, addr) =>
      announcer.info({ kind: `server.${listener}_bound`, addr }, `${listener} is listening`),
  });
  log.info(
    {
      kind: "server.ready",
      version: VERSION,
      data: options.paths ?? "memory only",
      console: `${options.tls ? "https" : "http"}://${server.adminAddress}/`,
    },
    "Freshet is ready",
  );

  let stopWatching: (() => void) | undefined;
  if (pipeline !== undefined && flags.watch) {
    const refused = (error: unknown) =>
      log.error(
        { kind: "pipeline.refused", file: pipeline },
        `${describeFailure(error)}; the previous pipeline stays`,
      );
    const { watchPipeline } = await import("./pipeline-file.js");
    stopWatching = watchPipeline(pipeline, () => void register(server.commands, pipeline).catch(refused));
  }
  log.info({ kind: "server.stopping", signal: await stopped }, "stopping");
  stopWatching?.();
  await server.close();
}
