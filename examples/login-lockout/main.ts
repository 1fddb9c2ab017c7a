import * as bv from "freshet";
import { Account, Address } from "./features.js";
import { logIn } from "./login.js";

const clock = bv.manualClock();
const app = await bv.open({ clock });
await app.register(Account, Address);

async function tryPassword(password: string): Promise<void> {
  const outcome = await logIn(
    app,
    { account: "u1", ip: "203.0.113.9" },
    async () => password === "swordfish",
  );
  console.log(`${password}: ${outcome}`);
}

for (const guess of ["123456", "password", "qwerty", "letmein", "dragon", "swordfish"])
  await tryPassword(guess);
clock.advance("15m");
console.log("15 minutes later");
await tryPassword("swordfish");
await app.close();
