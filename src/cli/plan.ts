/** A register reply's diff, laid out for a person. */
import type { Change } from "../sdk/app.js";
import type { RawNode } from "../sdk/authoring/nodes.js";
import { alignColumns, toJson } from "./output.js";
import type { RegisterReply } from "./remote.js";
import { countOf, paint, printable, type Style } from "./terminal.js";

type Sign = "+" | "~" | "-";
type Line = [sign: Sign, noun: string, name: string, detail?: string];

const STYLES: Record<Sign, Style> = { "+": "green", "~": "yellow", "-": "red" };

export function describePlan({ diff, reset }: RegisterReply, nodes: RawNode[], isApplied: boolean): string {
  const byName = new Map(nodes.map((node) => [node.name, node]));
  const rows = new Map<string, string[]>();
  for (const change of [...diff.additive, ...diff.destructive]) {
    const [sign, noun, name, detail = ""] = describeChange(change, byName);
    const row = [paint(STYLES[sign], `${sign} ${noun}`), printable(name), paint("dim", printable(detail))];
    // The server lists a change of key twice.
    rows.set(row.join(), row);
  }
  const lines = alignColumns([...rows.values()]);
  if (diff.already_present.length > 0) {
    lines.push(paint("dim", `  unchanged: ${printable(diff.already_present.join(", "))}`));
  }
  if (reset.length > 0) {
    const heading = `${isApplied ? "Discarded" : "Discards"} the state of ${countOf(reset.length, "feature")}:`;
    lines.push("", paint("red", heading), ...reset.map((feature) => `  ${printable(feature)}`));
  }
  return lines.join("\n");
}

function describeChange(change: Change, nodes: Map<string, RawNode>): Line {
  const { kind, from, to, ...rest } = change;
  const { name, table, agg, event, field, source, type } = rest as Record<string, string>;
  const transition = `${describeSetting(from)} → ${describeSetting(to)}`;
  switch (kind) {
    case "new_descriptor":
      return describeNewNode(name, nodes.get(name));
    case "new_agg":
      return ["+", "feature", `${table}.${agg}`, source];
    case "new_field":
      return ["+", "field", `${event}.${field}`, type];
    case "agg_removal":
      return agg === "" ? ["-", "node", table] : ["-", "feature", `${table}.${agg}`];
    case "op_removal":
      return ["-", "step", table, agg];
    case "rename":
      return ["~", "name", describeSetting(from), transition];
    case "type_change":
      return to === "<absent>" ? ["-", "field", field] : ["~", "field", field, transition];
    case "window_change":
      return [
        "~",
        "window",
        agg,
        `${describeSetting(from || "forever")} → ${describeSetting(to || "forever")}`,
      ];
    case "key_cols_change":
      return ["~", "key", table, transition];
    default: {
      const subject = Object.values(rest).map(describeSetting).join(".");
      return ["~", kind.replace(/_change$/, "").replaceAll("_", " "), subject, from === to ? "" : transition];
    }
  }
}

function describeNewNode(name: string, node: RawNode | undefined): Line {
  if (node?.kind === "event") {
    const { fields } = node.schema as { fields: object };
    return ["+", "event", name, countOf(Object.keys(fields).length, "field")];
  }
  const grouping = (node?.ops as { op: string; keys: string[]; agg: object }[] | undefined)?.at(-1);
  if (grouping?.op !== "group_by") return ["+", node?.output_kind === "table" ? "table" : "stream", name];
  const scope = grouping.keys.length === 0 ? "over all events" : `by ${grouping.keys.join(", ")}`;
  return ["+", "table", name, `${countOf(Object.keys(grouping.agg).length, "feature")} ${scope}`];
}

const describeSetting = (setting: unknown): string =>
  typeof setting === "string"
    ? setting
    : setting === null || setting === undefined
      ? "none"
      : toJson(setting);
