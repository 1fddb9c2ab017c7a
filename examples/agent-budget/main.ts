import * as bv from "freshet";
import { Customer, Run } from "./features.js";
import { budgetGuard, Stopped } from "./guard.js";

const app = await bv.open();
await app.register(Run, Customer);
const guarded = budgetGuard(
  app,
  { customer_id: "customer_1", run_id: "run_1" },
  { runCents: 100, customerDailyCents: 2000 },
);

// An agent that would read pages for ever, at 30 cents each.
try {
  for (let page = 1; ; page++) {
    const invoke = async () => ({ result: `read page ${page}`, cents: 30 });
    console.log(await guarded({ tool: "summarise", input: { page }, centsMax: 40, invoke }));
  }
} catch (error) {
  if (!(error instanceof Stopped)) throw error;
  console.log(`stopped after ${(await app.get(Run, "run_1")).cents} cents: ${error.message}`);
}
await app.close();
