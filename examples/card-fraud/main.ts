import * as bv from "freshet";
import { Card, Device } from "./features.js";
import { paymentHandler } from "./handler.js";

const app = await bv.open();
await app.register(Card, Device);
const handle = paymentHandler(app);

// A thief tries a stolen card with small payments at one shop after another.
for (let attempt = 1; attempt <= 4; attempt++) {
  const body = JSON.stringify({
    payment_id: `p${attempt}`,
    card_id: "card_7",
    device_id: "laptop_1",
    merchant_id: `shop_${attempt}`,
    amount: 0.99,
    country: "GB",
    card_country: "GB",
  });
  const response = await handle(new Request("http://localhost/payments", { method: "POST", body }));
  console.log(`payment ${attempt}: ${await response.text()}`);
}
await app.close();
