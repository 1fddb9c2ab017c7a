import { createHash, randomUUID } from "node:crypto";
import type * as bv from "freshet";
import { Charge, Customer, Run } from "./features.js";

export interface Budget {
  runCents: number;
  customerDailyCents: number;
}

export interface ToolCall<Result> {
  tool: string;
  input: unknown;
  /** The most that the call can cost. */
  centsMax: number;
  invoke(): Promise<{ result: Result; cents: number }>;
}

export class Stopped extends Error {}

/**
 * Wraps the tool and model calls of one agent run. Each reserves its worst case first, so calls that
 * run in parallel, in any number of processes, cannot overspend together.
 */
export function budgetGuard(app: bv.App, owner: { customer_id: string; run_id: string }, budget: Budget) {
  const charge = (cents: number) => ({ ...owner, charge_id: randomUUID(), cents });

  return async <Result>(toolCall: ToolCall<Result>): Promise<Result> => {
    const { tool, input, centsMax } = toolCall;
    const call = createHash("sha256")
      .update(JSON.stringify([tool, input]))
      .digest("base64");
    const { features } = await app.pushAndGet(Charge, { ...charge(centsMax), call }, [Run, Customer]);
    const reason = reasonToStop(features.Run, features.Customer, budget);
    if (reason !== undefined) {
      await app.push(Charge, charge(-centsMax));
      throw new Stopped(reason);
    }
    // A call that throws may still have been billed, so its reservation stands.
    const { result, cents } = await toolCall.invoke();
    await app.push(Charge, charge(cents - centsMax));
    return result;
  };
}

function reasonToStop(run: bv.RowOf<typeof Run>, customer: bv.RowOf<typeof Customer>, budget: Budget) {
  if (run.last_calls.length === 4 && new Set(run.last_calls).size === 1) return "the agent is in a loop";
  if ((run.cents ?? 0) > budget.runCents) return "the run's budget is spent";
  if ((customer.cents_1d ?? 0) > budget.customerDailyCents) return "the customer's daily budget is spent";
  return undefined;
}
