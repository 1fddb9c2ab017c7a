/** Makes a push's ack from those of its partitions. */
import { beginFrame, endFrame, Format, Frame } from "../codec/frame.js";
import type { Sink } from "../codec/sink.js";
import type { FreshetError } from "../core/errors.js";
import { encodeText } from "../core/text.js";
import { unknownOutcome } from "./errors.js";
import type { RoutedPush } from "./push-router.js";
import type { Part } from "./shares.js";
import { mapOf, membersOf } from "./splice.js";

interface Ack {
  ack_lsn: number;
  idempotent_replay: boolean;
  registry_version: number;
  count?: number;
  duplicates?: number;
}

const NULL = encodeText("null");

/** Why a write that went to these partitions failed, if it did. It is refused outright only if they all refused it. */
export function failureOf(parts: Part[]): FreshetError | undefined {
  if (parts.every(({ error }) => error === undefined)) return undefined;
  const errors = parts.flatMap(({ error }) => error ?? []);
  const unknown = errors.find(({ code }) => code === "outcome_unknown");
  return (
    unknown ??
    (errors.length === parts.length
      ? errors[0]
      : unknownOutcome(`only some of its partitions took it (${errors[0].message})`))
  );
}

/** The rows, each from the partition that holds it. Like a single server's, they are null if too large for a reply. */
function featuresOf({ parts, rows }: RoutedPush, bytesMax: number): Uint8Array {
  const features = rows!.map(([, part]) => membersOf(parts[part].payload).get("features")!);
  if (features.some((each) => Buffer.compare(each, NULL) === 0)) return NULL;
  const merged = mapOf(rows!.map(([table], index) => [table, membersOf(features[index]).get(table)!]));
  return merged.length > bytesMax ? NULL : merged;
}

const ackOf = ({ payload }: Part): Ack => {
  const featuresAt = payload.indexOf(',"features":');
  return JSON.parse(
    featuresAt < 0 ? payload.toString() : `${payload.toString("utf8", 0, featuresAt)}}`,
  ) as Ack;
};

function duplicatesIn({ parts, batch }: RoutedPush): number {
  if (batch!.events === undefined) return parts.length === 1 ? ackOf(parts[0]).duplicates! : 0;
  return batch!.count - new Set(batch!.events.filter((_, index) => !parts[index].isReplay)).size;
}

/** Writes the ack of a push that every partition took. Returns how many of its events were new. */
export function writeAck(sink: Sink, push: RoutedPush): number {
  const { opcode, parts, batch, rows } = push;
  if (batch === undefined && (rows === undefined || parts.length === 1)) {
    const news = push.mayBeDuplicate ? parts.find(({ isReplay }) => !isReplay) : parts[0];
    (news ?? parts[0]).copyReply(sink);
    return news === undefined ? 0 : 1;
  }
  const ack = ackOf(parts[0]);
  const count = batch?.count ?? 1;
  const duplicates =
    batch === undefined ? Number(parts.every(({ isReplay }) => isReplay)) : duplicatesIn(push);
  ack.idempotent_replay = count > 0 && duplicates === count;
  const frame = beginFrame(sink, opcode, Format.Json);
  if (batch !== undefined) sink.text(JSON.stringify({ ...ack, count, duplicates }));
  else {
    sink.text(`${JSON.stringify(ack).slice(0, -1)},"features":`);
    sink.append(featuresOf(push, Frame.PayloadBytesMax - (sink.at - frame)));
    sink.text("}");
  }
  endFrame(sink, frame);
  return count - duplicates;
}
