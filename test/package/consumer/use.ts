import * as bv from "freshet";
import { Payer, Payment } from "./features.js";

/** Pushes one payment to the server at `target`, or else to that data directory, and reads the row. */
export async function use(target: string) {
  await using app = target.includes("://") ? bv.connect(target) : await bv.open({ dataDir: target });
  await app.register(Payer);
  await app.push(Payment, { user_id: "u1", amount: 42 });
  const row = await app.get(Payer, "u1");
  // @ts-expect-error: the published types are real ones, not `any`.
  return row.first_amont === undefined ? row : undefined;
}
