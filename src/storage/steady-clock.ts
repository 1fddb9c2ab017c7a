/** Slower than real time, so that a wall clock that was stepped back catches up. */
const CATCH_UP_RATE = 0.999;

/**
 * The wall clock in whole milliseconds, made never to go back or stand still. After a step back, time runs
 * on from the monotonic clock.
 */
export function steadyClock(
  notBefore: number,
  wall = Date.now,
  monotonic = () => performance.now(),
): () => number {
  let anchor = notBefore;
  let anchoredAt = monotonic();
  let latest = notBefore;
  return () => {
    const ticks = monotonic();
    const floor = anchor + (ticks - anchoredAt) * CATCH_UP_RATE;
    const now = wall();
    if (now >= floor) {
      anchor = now;
      anchoredAt = ticks;
    }
    return (latest = Math.max(latest, now, Math.floor(floor)));
  };
}
