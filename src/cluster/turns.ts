/** Short waits that let requests gather, so that many travel as one. */
import { setImmediate } from "node:timers/promises";

let turn: Promise<void> | undefined;

/** After the input that has arrived is read. All who wait go on together. */
export const endOfTurn = (): Promise<void> => (turn ??= setImmediate().then(() => (turn = undefined)));

/** After every promise that is settled by now has been followed up, and before any more input is read. */
export const endOfTask = (): Promise<void> => new Promise((resolve) => process.nextTick(resolve));

const TURN_MS_MAX = 20;
let workStartedAt: number | undefined;

/** For slow work that can wait: whether such work has had its share of this turn. */
export function isTurnUsedUp(): boolean {
  if (workStartedAt === undefined) void endOfTurn().then(() => (workStartedAt = undefined));
  return performance.now() - (workStartedAt ??= performance.now()) > TURN_MS_MAX;
}
