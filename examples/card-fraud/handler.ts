import * as bv from "freshet";
import type { Payment } from "./features.js";
import { score, type Verdict } from "./score.js";

const BAD_EVENT = ["invalid_event", "unknown_field_v0", "value_too_large", "control_character_in_string"];

/** `POST /payments`, in the form that Hono, Next.js, Deno and Bun all take. */
export function paymentHandler(app: bv.App) {
  return async (request: Request): Promise<Response> => {
    try {
      // Freshet checks the body against the event's fields, so it needs no validation here.
      return Response.json(await score(app, (await request.json()) as bv.BodyOf<typeof Payment>));
    } catch (error) {
      if (error instanceof bv.ConnectionError) {
        // An outage should neither stop sales nor wave every payment through.
        return Response.json({ decision: "review", reasons: ["features unavailable"] } satisfies Verdict);
      }
      if (error instanceof SyntaxError) return Response.json({ error: "not JSON" }, { status: 400 });
      if (error instanceof bv.FreshetError && BAD_EVENT.includes(error.code)) {
        return Response.json({ error: error.message, field: error.path }, { status: 400 });
      }
      throw error;
    }
  };
}
