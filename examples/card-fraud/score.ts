import type * as bv from "freshet";
import { Card, Device, Payment } from "./features.js";

export interface Verdict {
  decision: "approve" | "review" | "decline";
  reasons: string[];
}

const REVIEW_POINTS = 40;
const DECLINE_POINTS = 80;
const DEADLINE_MS = 250;

/** Records the payment and judges it by rows that include it, in one round trip. */
export async function score(app: bv.App, payment: bv.BodyOf<typeof Payment>): Promise<Verdict> {
  const { features } = await app.pushAndGet(Payment, payment, [Card, Device], { timeoutMs: DEADLINE_MS });
  const { Card: card, Device: device } = features;
  const usualAmount = card.payments_30d > 5 ? card.median_amount_30d : null;

  const signals: [reason: string, points: number, isRaised: boolean][] = [
    ["card testing", 80, card.small_payments_10m >= 4 && card.merchants_10m >= 3],
    ["many cards on one device", 80, device.cards_1d >= 5],
    ["several countries within an hour", 50, card.countries_1h >= 2],
    ["far above the usual amount", 40, usualAmount !== null && payment.amount > 10 * usualAmount],
    ["first payment abroad", 25, payment.country !== payment.card_country && card.payments_abroad === 1],
    ["not the card's first device", 15, payment.device_id !== card.first_device],
  ];
  const raised = signals.filter(([, , isRaised]) => isRaised);
  const total = raised.reduce((sum, [, points]) => sum + points, 0);
  return {
    decision: total >= DECLINE_POINTS ? "decline" : total >= REVIEW_POINTS ? "review" : "approve",
    reasons: raised.map(([reason]) => reason),
  };
}
