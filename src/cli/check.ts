import { checkData } from "../storage/check.js";
import { findData } from "./backup.js";
import type { Flags } from "./config.js";
import { alignColumns, toJson } from "./output.js";
import { countOf, formatCount, paint, printable } from "./terminal.js";

export async function check(dataDir: string | undefined, flags: Flags): Promise<void> {
  const checked = await checkData(await findData({ ...flags, dataDir }));
  const { snapshots, segments, eventFiles, tornBytes, commands, time, entities } = checked;
  if (flags.json)
    return console.log(
      toJson({
        snapshots,
        segments,
        event_files: eventFiles,
        torn_bytes: tornBytes,
        commands,
        time,
        entities,
      }),
    );
  const files = `${countOf(snapshots, "snapshot")} and ${countOf(segments, "log segment")}`;
  const latest = commands > 0 ? `, up to ${new Date(time).toISOString()}` : "";
  console.log(`${paint("green", "ok:")} ${files} hold ${countOf(commands, "command")}${latest}`);
  if (eventFiles > 0) console.log(`Verified ${countOf(eventFiles, "file")} of retained events.`);
  if (tornBytes > 0)
    console.log(
      `A crash left ${countOf(tornBytes, "byte")} at the log's end, which a server will set aside.`,
    );
  const rows = Object.entries(entities).map(([table, count]) => [printable(table), formatCount(count)]);
  if (rows.length > 0)
    console.log(alignColumns([[paint("bold", "table"), paint("bold", "entities")], ...rows]).join("\n"));
}
