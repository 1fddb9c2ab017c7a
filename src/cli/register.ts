import { FreshetError } from "../core/errors.js";
import { describeBackfill, followBackfill } from "./backfill.js";
import { CommandError } from "./failure.js";
import { toJson } from "./output.js";
import { loadPipeline } from "./pipeline-file.js";
import { describePlan } from "./plan.js";
import { type RegisterReply, type ServerOptions, withServer } from "./remote.js";
import { countOf, paint, printable } from "./terminal.js";

interface RegisterOptions extends ServerOptions {
  dryRun?: boolean;
  force?: boolean;
  prune?: boolean;
  backfill?: boolean;
  json?: boolean;
}

export async function register(path: string, options: RegisterOptions): Promise<void> {
  const { nodes } = await loadPipeline(path);
  const { dryRun = false, force = false, prune = false } = options;
  await withServer(options, async (server) => {
    const reply = await server
      .register({
        nodes,
        force,
        partial: !prune,
        dry_run: dryRun,
        ...(options.backfill && { backfill: true, wait: false }),
      })
      .catch((error: unknown) => {
        // This refusal carries the plan.
        if (!(error instanceof FreshetError) || error.code !== "force_required") throw error;
        return error.extra as unknown as RegisterReply;
      });

    const { diff, reset, registry_version, warnings = [] } = reply;
    for (const warning of warnings)
      console.error(`${paint("yellow", "note:", process.stderr)} ${printable(warning)}`);
    const backfill =
      reply.status === "backfilling" ? await followBackfill(server, reply.backfill!) : reply.backfill;
    const applied = reply.status !== undefined;
    const needsForce = !force && diff.destructive.length > 0;
    const changes = diff.additive.length + diff.destructive.length > 0;
    if (options.json)
      console.log(toJson({ applied, needs_force: needsForce, registry_version, diff, reset, backfill }));
    else if (!changes) console.log(`${paint("green", "✓")} Already up to date.`);
    else {
      console.log(`${describePlan(reply, nodes, applied)}\n`);
      if (backfill !== undefined)
        console.log(
          applied
            ? describeBackfill(backfill)
            : `Would backfill ${countOf(backfill.features.length, "feature")}.`,
        );
      if (applied) console.log(`${paint("green", "✓")} Registered as version ${registry_version}.`);
      else if (!needsForce) console.log("Dry run: nothing was changed.");
    }
    if (needsForce)
      throw new CommandError("nothing was changed: this plan discards state, so it needs --force");
  });
}
