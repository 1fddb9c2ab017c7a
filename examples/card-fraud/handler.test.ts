import * as bv from "freshet";
import { beforeEach, expect, test } from "vitest";
import { startServer } from "../../scripts/servers.js";
import { Card, Device } from "./features.js";
import { paymentHandler } from "./handler.js";

const USUAL = {
  card_id: "c1",
  device_id: "phone",
  merchant_id: "grocer",
  amount: 20,
  country: "GB",
  card_country: "GB",
};

let app, clock;
beforeEach(async () => {
  clock = bv.manualClock();
  app = await bv.open({ clock });
  await app.register(Card, Device);
  return () => app.close();
});

const post = (body, to = app) =>
  paymentHandler(to)(new Request("http://localhost/payments", { method: "POST", body }));
const bodyWith = (changes) => JSON.stringify({ payment_id: crypto.randomUUID(), ...USUAL, ...changes });
const pay = async (changes = {}, to = app) => (await post(bodyWith(changes), to)).json();

test("a week of shopping is approved, and then a large payment abroad on a new device is declined", async () => {
  for (let day = 0; day < 7; day++) {
    expect(await pay()).toEqual({ decision: "approve", reasons: [] });
    clock.advance("1d");
  }
  expect(await pay({ amount: 900, country: "BR", device_id: "unknown" })).toEqual({
    decision: "decline",
    reasons: ["far above the usual amount", "first payment abroad", "not the card's first device"],
  });
});

test("card testing is declined, until ten quiet minutes have passed", async () => {
  const verdicts = [];
  for (const merchant_id of ["a", "b", "c", "d"]) verdicts.push(await pay({ amount: 1, merchant_id }));
  expect(verdicts.map(({ decision }) => decision)).toEqual(["approve", "approve", "approve", "decline"]);
  clock.advance("10m");
  expect((await pay({ amount: 1 })).decision).toBe("approve");
});

test("a payment that is submitted again counts once", async () => {
  for (let attempt = 0; attempt < 3; attempt++) await pay({ payment_id: "p1" });
  expect((await app.get(Card, "c1")).payments_30d).toBe(1);
});

test("the fifth card on one device is declined", async () => {
  for (const card_id of ["a", "b", "c", "d"]) expect((await pay({ card_id })).decision).toBe("approve");
  expect(await pay({ card_id: "e" })).toEqual({ decision: "decline", reasons: ["many cards on one device"] });
});

test("a bad request gets a 400 that names the field", async () => {
  const response = await post(bodyWith({ amount: "20" }));
  expect([response.status, (await response.json()).field]).toEqual([400, "amount"]);
  expect((await post("{")).status).toBe(400);
});

test("payments go to review while the server is away", async () => {
  const server = await startServer("freshet");
  await using remote = bv.connect(server.tcpUrl);
  await remote.register(Card, Device);
  await server.stop("SIGKILL");
  expect(await pay({}, remote)).toEqual({ decision: "review", reasons: ["features unavailable"] });
});
