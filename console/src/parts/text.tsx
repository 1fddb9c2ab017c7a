/** Users' values, as text that cannot reorder or crowd out what is around it. */
import type { Json, KeyParts } from "../api.js";
import { formatAgo, formatTime } from "../format.js";
import { toLiteral } from "../literal.js";
import { useServer } from "../server.js";

const SHOWN_CHARS_MAX = 300;

export function Plain({ value }: { value: Json | undefined }) {
  if (value == null || value === "") return <span class="muted">{value === "" ? '""' : "null"}</span>;
  const text = typeof value === "string" ? value : toLiteral(value);
  return <bdi>{text.length > SHOWN_CHARS_MAX ? `${text.slice(0, SHOWN_CHARS_MAX)}…` : text}</bdi>;
}

export function Key({ parts }: { parts: KeyParts }) {
  if (parts.length === 0) return <>All events</>;
  return (
    <>{parts.map((part, index) => [index > 0 && <span class="muted"> · </span>, <Plain value={part} />])}</>
  );
}

export function Ago({ at }: { at: number }) {
  return (
    <time dateTime={new Date(at).toISOString()} title={formatTime(at)}>
      {formatAgo(at, useServer().now)}
    </time>
  );
}
