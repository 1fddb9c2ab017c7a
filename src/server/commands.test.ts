import { Packr } from "msgpackr";
import { expect, test } from "vitest";
import { event, feature, refusal, serve, table } from "../../test/behaviour/build.js";
import { Random } from "../../test/model/index.js";
import { Format, Frame, frameEnd, Opcode, viewOf } from "../codec/frame.js";
import { requestFrame } from "../engine/command.js";
import { Access } from "./access.js";

const packr = new Packr({ useRecords: false, variableMapSize: true });

function payloads(h, frames: Uint8Array) {
  const texts: string[] = [];
  while (frames.length > 0) {
    const { bytes, consumed } = h.commands.run({ access: Access.All, isRoute: false }, frames);
    for (let at = 0, end; at < bytes.length; at = end) {
      end = frameEnd(viewOf(bytes), at);
      texts.push(bytes.toString("utf8", at + Frame.HeaderBytes, end));
    }
    frames = frames.subarray(consumed);
  }
  return texts;
}

test.each([Format.Json, Format.Msgpack])(
  "pipelined pushes in format %i get the replies and rows of single ones",
  (format) => {
    const fields = { id: "i64", user: "str", amount: "f64", note: "str?" };
    const agg = {
      n: feature("count"),
      total: feature("sum", { field: "amount" }),
      note: feature("last", { field: "note" }),
    };
    const nodes = [event("Pay", fields, { dedupe_key: "id" }), table("User", "Pay", ["user"], agg)];
    const random = new Random(format);
    const oddities = [
      (body) => ({ event: "Pay", body: { ...body, id: 1 } }),
      (body) => ({ event: "Pay", body: { ...body, amount: "much" } }),
      (body) => ({ event: "Pay", body: { ...body, note: "bell\u0007" } }),
      (body) => ({ event: "Pay", body: { ...body, note: 'a "quoted" Malmö' } }),
      (body) => ({ event: "Pay", body: { ...body, note: null } }),
      ({ id, user, amount }) => ({ event: "Pay", body: { id, user, amount } }),
      (body) => ({ event: "Pay", body: { ...body, extra: 1 } }),
      (body) => ({ event: "Pay", body, get: ["User"] }),
      (body) => ({ event: "Pay", body, ignored: { nested: {} } }),
      (body) => ({ body, event: "Pay" }),
      (body) => ({ event: "Nope", body }),
    ];
    const requests = Array.from({ length: 12_000 }, (_, id) => {
      const body = {
        id,
        user: `user_${random.int(0, 9)}`,
        amount: random.int(-9999, 9999) / 100,
        note: `n${id}`,
      };
      // The first stretch is plain, so that its layout is compiled before the oddities come.
      const envelope = id > 500 && random.chance(0.03) ? random.pick(oddities)(body) : { event: "Pay", body };
      const bytes = Buffer.from(format === Format.Json ? JSON.stringify(envelope) : packr.pack(envelope));
      return id > 500 && random.chance(0.005) ? bytes.subarray(0, random.int(0, bytes.length - 1)) : bytes;
    });
    const [pipelined, single] = [serve(nodes), serve(nodes)];

    const replies = payloads(
      pipelined,
      Buffer.concat(requests.map((bytes) => requestFrame(Opcode.Push, bytes, format))),
    );
    // This opcode is never taken in streaks.
    const expected = requests.flatMap((bytes) =>
      payloads(single, requestFrame(Opcode.PushSync, bytes, format)),
    );

    expect(replies).toEqual(expected);
    const fresh = replies
      .map((text) => JSON.parse(text))
      .filter((reply) => reply.idempotent_replay === false);
    expect(fresh.length).toBeGreaterThan(11_000);
    expect(fresh.map((reply) => reply.ack_lsn)).toEqual(fresh.map((_, index) => index + 2));
    for (let user = 0; user < 10; user++)
      expect(pipelined.get("User", `user_${user}`)).toEqual(single.get("User", `user_${user}`));
  },
);

test("a row too large for a reply is refused, and leaves its windows and its event intact", () => {
  const agg = {
    n: feature("count", { window: "1h" }),
    texts: feature("last_n", { field: "text", n: 200 }),
    kinds: feature("n_unique", { field: "text", window: "1h" }),
  };
  const h = serve([event("Post", { user: "str", text: "str" }), table("User", "Post", ["user"], agg)]);
  const post = (index) => ({ user: "u", text: String(index).padEnd(60_000, "x") });
  for (let index = 0; index < 199; index++) h.at(index * 1000).push("Post", post(index));

  expect(refusal(() => h.get("User", "u"))).toMatchObject({ code: "reply_too_large", status: 413 });
  expect(refusal(() => h.batchGet([{ table: "User", key: "u" }]))).toMatchObject({
    code: "reply_too_large",
    status: 413,
  });
  expect(h.push("Post", post(199), { get: ["User"] })).toMatchObject({
    idempotent_replay: false,
    features: null,
  });
  expect(h.get("User", "u", { features: ["n", "kinds"] })).toEqual({ n: 200, kinds: 200 });
});
