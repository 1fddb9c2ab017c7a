import type { ComponentChildren } from "preact";
import type { ApiError } from "../api.js";

interface Message {
  title: string;
  children?: ComponentChildren;
}

export function Notice({ tone, title, children }: Message & { tone: "good" | "warn" | "bad" }) {
  return (
    <div class={`notice ${tone}`} role={tone === "good" ? undefined : "alert"}>
      <strong>{title}.</strong> {children}
    </div>
  );
}

/** A lost connection is announced once, above the page, so it is left out here. */
export function Failure({ title, error }: { title: string; error: ApiError | undefined }) {
  if (error === undefined || error.code === "unreachable" || error.code === "not_ready") return null;
  return (
    <Notice tone="bad" title={title}>
      <code>{error.code}</code> {error.message}
    </Notice>
  );
}

export function Empty({ title, children }: Message) {
  return (
    <div class="empty">
      <h2>{title}</h2>
      <p>{children}</p>
    </div>
  );
}

export function NoPipeline() {
  return (
    <Empty title="Nothing is registered yet">
      Declare events and tables in a file, and run <code>freshet register features.ts</code>. They appear here
      at once. To look around with real data first, run <code>freshet demo</code>.
    </Empty>
  );
}
