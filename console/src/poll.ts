import { useEffect, useMemo, useState } from "preact/hooks";
import { type Api, type ApiError, costMsOf } from "./api.js";

/** The pause after a request is at least this many times what it cost the server, up to `restMsMax`. */
const REST_PER_WORK = 200;
const RETRY_MS = 2000;

interface Polled<T> {
  /** The latest good answer, which outlasts an error. */
  data?: T;
  error?: ApiError;
}

interface Schedule {
  everyMs: number;
  /** The request whose cost stretches the pause. */
  pacedBy?: keyof Api;
  restMsMax?: number;
}

/** Loads again and again, one request at a time and none while the tab is hidden. New `inputs` start afresh. */
export function usePoll<T>(
  load: (previous: T | undefined, unwanted: AbortSignal) => Promise<T>,
  inputs: unknown[],
  { everyMs, pacedBy, restMsMax = 15_000 }: Schedule,
): Polled<T> & { reload: () => void } {
  const latest = useMemo<{ polled: Polled<T> }>(() => ({ polled: {} }), inputs);
  const [, redraw] = useState({});
  const [round, setRound] = useState({});
  useEffect(() => {
    const stopping = new AbortController();
    const { signal } = stopping;
    let timer: ReturnType<typeof setTimeout> | undefined;

    async function step(): Promise<void> {
      const { data } = latest.polled;
      const earlierCostMs = costMsOf(pacedBy);
      const polled: Polled<T> = await load(data, signal).then(
        (loaded) => ({ data: loaded }),
        (error: ApiError) => ({ data, error }),
      );
      if (signal.aborted) return;
      latest.polled = polled;
      redraw({});
      const restMs = Math.min(restMsMax, REST_PER_WORK * (costMsOf(pacedBy) - earlierCostMs));
      timer = setTimeout(stepWhenSeen, Math.max(polled.error ? RETRY_MS : everyMs, restMs));
    }

    function stepWhenSeen(): void {
      if (document.hidden)
        document.addEventListener("visibilitychange", stepWhenSeen, { once: true, signal });
      else void step();
    }

    void step();
    return () => {
      stopping.abort();
      clearTimeout(timer);
    };
  }, [latest, round]);
  return { ...latest.polled, reload: () => setRound({}) };
}
