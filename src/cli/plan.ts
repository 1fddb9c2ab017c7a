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
  const isEvent = (change: Change) => Number(byName.get(change.name as string)?.kind === "event");
  const changes = [...diff.additive, ...diff.destructive]
    .flatMap(unpairRename)
    .sort((a, b) => isEvent(b) - isEvent(a));
  const rows = changes.map((change) => {
    const [sign, noun, name, detail = ""] = describeChange(change, byName);
    return [
      paint(STYLES[sign], `${sign} ${noun}`),
      printable(name),
      detail && paint("dim", printable(detail)),
    ];
  });
  const lines = alignColumns(rows);
  if (diff.already_present.length > 0) {
    lines.push(paint("dim", `  unchanged: ${printable(diff.already_present.join(", "))}`));
  }
  if (reset.length > 0) {
    const heading = `${isApplied ? "Discarded" : "Discards"} the state of ${countOf(reset.length, "feature")}:`;
    lines.push("", paint("red", heading), ...reset.map((feature) => `  ${printable(feature)}`));
  }
  return lines.join("\n");
}

/** What the server calls a rename carries no state over: one node goes and another comes. */
function unpairRename(change: Change): Change[] {
  if (change.kind !== "rename") return [change];
  return [
    { kind: "new_descriptor", name: change.to },
    { kind: "agg_removal", table: change.from, agg: "" },
  ];
}

function describeChange(change: Change, nodes: Map<string, RawNode>): Line {
  const { kind, from, to, ...rest } = change;
  const { name, table, agg, event, field, source, type } = rest as Record<string, string>;
  const transition = (none = "") => [from, to].map((side) => [side].flat().join(", ") || none).join(" → ");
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

    case "type_change":
      return to === "<absent>" ? ["-", "field", field] : ["~", "field", field, transition()];
    case "window_change":
      return ["~", "window", agg, transition("forever")];
    case "key_cols_change":
      return ["~", "key", table, transition("none")];
    case "retention_change":
      return [
        "~",
        "retention",
        event,
        `${transition()}; ${to === "none" ? "all" : "older"} retained events are dropped`,
      ];
    case "agg_change":
      return ["~", "feature", `${table}.${agg}`, "its field, filter or parameters"];
    case "source_change":
      return ["~", "table", table, "its event, or the steps before it"];
    case "definition_change":
      return [
        "~",
        nodes.get(name)?.kind === "event" ? "event" : "node",
        name,
        "its definition; state is kept",
      ];
    default:
      return ["~", kind, toJson(rest)];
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
