import type { Call } from "./batch.js";

/** One listener a signal, however many calls share it: Node warns of a leak at eleven. */
const watched = new WeakMap<AbortSignal, Set<Call>>();

function onAbort(this: AbortSignal): void {
  for (const call of watched.get(this)!) call.reject(this.reason);
}

export function rejectOnAbort(call: Call, signal: AbortSignal): void {
  const calls = watched.get(signal) ?? new Set();
  if (calls.size === 0) {
    watched.set(signal, calls);
    signal.addEventListener("abort", onAbort);
  }
  calls.add(call);
  call.onSettled = () => {
    calls.delete(call);
    if (calls.size === 0) signal.removeEventListener("abort", onAbort);
  };
}
