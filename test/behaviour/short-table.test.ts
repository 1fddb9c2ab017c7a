import { describe, expect, test } from "vitest";
import { event, feature, refusal, serve, shortTable } from "./build.js";

const EVENTS = [
  event("Login", { user_id: "str", device_id: "str?", result: "str" }),
  event("Payment", { user_id: "str", card_id: "str", amount: "f64", status: "str", country: "str" }),
  event("Activity", { user_id: "str", page: "str" }),
];

/** Registers a table with one feature, and returns a function that pushes an event and reads that feature back. */
function follow(source, key, definition, extra = {}) {
  const h = serve([...EVENTS, { ...shortTable("Profile", [key], { answer: definition }), ...extra }]);
  const usual = {
    Login: { user_id: "x", result: "ok" },
    Payment: { user_id: "x", card_id: "x", amount: 1, status: "completed", country: "US" },
    Activity: { user_id: "x", page: "/" },
  };
  return (atMs, fields) => {
    h.at(atMs).push(source, { ...usual[source], ...fields });
    return h.get("Profile", "x").answer;
  };
}

describe("a short table answers", () => {
  test("a user's first device", () => {
    const after = follow("Login", "user_id", feature("first", { field: "device_id" }));
    expect(after(1, {})).toBeNull();
    expect(after(2, { user_id: "other", device_id: "tablet" })).toBeNull();
    expect(after(3, { device_id: "phone" })).toBe("phone");
    expect(after(4, { device_id: "laptop" })).toBe("phone");
  });

  test("a user's first completed payment", () => {
    const after = follow(
      "Payment",
      "user_id",
      feature("first", { field: "amount", where: "status == 'completed'" }),
    );
    expect(after(1, { amount: 10, status: "declined" })).toBeNull();
    expect(after(2, { amount: 25.5 })).toBe(25.5);
    expect(after(3, { amount: 99 })).toBe(25.5);
  });

  test("whether a user has ever paid", () => {
    const after = follow("Payment", "user_id", feature("has_seen", { where: "status == 'completed'" }));
    expect(after(1, { status: "declined" })).toBe(false);
    expect(after(2, {})).toBe(true);
    expect(after(3, { status: "refunded" })).toBe(true);
  });

  test("whether a card was ever used abroad", () => {
    const after = follow("Payment", "card_id", feature("has_seen", { where: "country != 'US'" }));
    expect(after(1, {})).toBe(false);
    expect(after(2, { card_id: "other", country: "NO" })).toBe(false);
    expect(after(3, { user_id: "thief", country: "NO" })).toBe(true);
    expect(after(4, {})).toBe(true);
  });

  test("a user's last activity", () => {
    const after = follow("Activity", "user_id", { op: "last_seen" }, { upstreams: ["Activity"] });
    expect(after(1000, {})).toBe(1000);
    expect(after(2000, { user_id: "other" })).toBe(1000);
    expect(after(3000, {})).toBe(3000);
  });

  test("a user's last failed login", () => {
    const after = follow("Login", "user_id", feature("last_seen", { where: "result == 'failed'" }));
    expect(after(1000, {})).toBeNull();
    expect(after(2000, { result: "failed" })).toBe(2000);
    expect(after(3000, {})).toBe(2000);
    expect(after(4000, { result: "failed" })).toBe(4000);
  });
});

describe("a short table", () => {
  const pages = shortTable("Pages", ["page"], { views: feature("count") });

  test.each([
    ["several events have", ["user_id"], {}],
    ["no one event has", ["card_id"], { where: "page == '/'" }],
  ])("must name its upstream when %s every column it mentions", (_, key, params) => {
    const error = refusal(() => serve([...EVENTS, shortTable("T", key, { n: feature("count", params) })]));
    expect(error).toMatchObject({
      code: "invalid_registration",
      message: expect.stringContaining("upstreams"),
    });
  });

  test("can be sent alone, and removes no other node even when forced", () => {
    const h = serve([...EVENTS, pages]);
    h.push("Activity", { user_id: "u", page: "/" });
    h.register({ nodes: [shortTable("Cards", ["card_id"], { n: feature("count") })], force: true });
    expect([h.get("Pages", "/"), h.get("Cards", "c")]).toEqual([{ views: 1 }, {}]);
  });

  test("is the same table as its full form", () => {
    const h = serve([...EVENTS, pages]);
    h.push("Activity", { user_id: "u", page: "/" });
    const { key, agg, ...rest } = pages;
    const full = {
      ...rest,
      upstreams: ["Activity"],
      table_primary_key: key,
      ops: [{ op: "group_by", keys: key, agg }],
    };
    h.register({ nodes: [...EVENTS, full] });
    expect(h.get("Pages", "/")).toEqual({ views: 1 });
  });

  test("keeps its source when a later event has the same columns", () => {
    const h = serve([...EVENTS, pages]);
    h.register({ nodes: [event("Crawl", { page: "str" })], partial: true });
    h.restart();
    h.push("Activity", { user_id: "u", page: "/" });
    h.push("Crawl", { page: "/" });
    expect(h.get("Pages", "/")).toEqual({ views: 1 });
  });

  test("is reported by its own paths", () => {
    const node = shortTable("T", ["page"], { f: feature("has_seen", { window: "1h" }) });
    expect(refusal(() => serve([...EVENTS, node])).path).toBe("nodes[3].agg.f.params.window");
  });
});
