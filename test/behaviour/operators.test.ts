// Worked examples. They run on the model too, which is how the model itself is checked.
import { describe, expect, test } from "vitest";
import { times } from "../model/index.js";
import { entity, feature, SUBJECTS } from "./build.js";

const HOUR_MS = 3_600_000;
const FRIDAY_8AM = 1_800_000_000_000;

/** The examples give floats to seven significant digits. */
function rounded(x) {
  if (typeof x === "number") return Number.isInteger(x) ? x + 0 : Number(x.toPrecision(7));
  if (x === null || typeof x !== "object") return x;
  return Array.isArray(x)
    ? x.map(rounded)
    : Object.fromEntries(Object.entries(x).map(([k, v]) => [k, rounded(v)]));
}

const each = (ops, params) => Object.fromEntries(ops.map((op) => [op, feature(op, params)]));
const atOnce = (values) => values.map((x) => [0, x]);

describe.for(SUBJECTS)("%s", (subject) => {
  /** Pushes `[time, x]` pairs and returns a function that reads the row at a time. */
  function given(type, agg, events) {
    const { push, read } = entity(subject, { x: type }, agg);
    for (const [t, x] of events) push(t, x === undefined ? {} : { x });
    return (now = events.at(-1)[0]) => rounded(read(now));
  }

  const one = (type, op, params, values) =>
    given(type, { f: feature(op, { field: "x", ...params }) }, atOnce(values))().f;

  describe("core", () => {
    test("results fall in steps as buckets leave the window", () => {
      const agg = {
        count: feature("count", { window: "64s" }),
        ...each(["sum", "mean", "min", "max", "var", "std"], { field: "x", window: "64s" }),
        ratio: feature("ratio", { where: "x > 5", window: "64s" }),
      };
      const read = given("i64", agg, [
        [500, 4],
        [1200, 10],
        [30_000, 7],
      ]);
      const row = (now) => ((values) => Object.keys(agg).map((name) => values[name]))(read(now));
      expect(row(63_999)).toEqual([3, 21, 7, 4, 10, 9, 3, 0.6666667]);
      expect(row(64_000)).toEqual([2, 17, 8.5, 7, 10, 4.5, 2.12132, 1]);
      expect(row(65_000)).toEqual([1, 7, 7, 7, 7, null, null, 1]);
      expect(row(94_000)).toEqual([0, null, null, null, null, null, null, null]);
    });

    test.each([
      ["1s", 1000, 16],
      ["1m", 60_000, 938],
      ["1h", HOUR_MS, 56_250],
      ["1d", 24 * HOUR_MS, 1_350_000],
    ])("a %s window drops a whole bucket at a time", (window, windowMs, bucketMs) => {
      const read = given("i64?", { n: feature("count", { window }) }, [[0], [bucketMs - 1], [bucketMs]]);
      const counts = [-1, 0, bucketMs - 1, bucketMs].map((offset) => read(windowMs + offset).n);
      expect(counts).toEqual([3, 1, 1, 0]);
    });

    test("a huge value leaves no trace once it is out of the window", () => {
      const agg = each(["sum", "mean", "var", "max", "z_score"], { field: "x", window: "64s" });
      const read = given("f64", agg, [
        [0, 1e18],
        [1000, 0.25],
        [2000, 0.5],
        [3000, 0.75],
      ]);
      expect(read(64_000)).toEqual({ sum: 1.5, mean: 0.5, var: 0.0625, max: 0.75, z_score: 1 });
    });

    test("ratio is 0 before any match and 1 without a condition", () => {
      const agg = { some: feature("ratio", { where: "x > 5" }), all: feature("ratio") };
      expect(given("i64", agg, [[0, 1]])()).toEqual({ some: 0, all: 1 });
    });

    test("an integer field may hold fractions", () => {
      expect(one("i64", "sum", {}, [1, 1.5, 2.5])).toBe(5);
      expect(one("i64", "max", {}, [5, 9.5])).toBe(9.5);
    });

    test("min and max order strings by code point, false before true, and integers by all their digits", () => {
      expect(one("str", "max", {}, ["\ufffd", "😀", "z"])).toBe("😀");
      expect(one("bool", "min", {}, [true, false])).toBe(false);
      expect(one("i64", "max", {}, [2n ** 53n, 2n ** 53n + 1n])).toBe(2n ** 53n + 1n);
    });

    test("min and max ignore a value of another kind than the one they hold", () => {
      expect(one("json", "max", {}, [[9], 5, "z", true, 6.5])).toBe(6.5);
    });
  });

  describe("sketch", () => {
    const letters = ["b", "a", "c", "a", "b", "a"];

    test("distinct values, entropy and the commonest values are exact for a few values", () => {
      expect(one("str", "n_unique", {}, letters)).toBe(3);
      expect(one("str", "entropy", {}, letters)).toBe(1.459148);
      expect(one("str", "top_k", { k: 2 }, letters)).toEqual([
        { value: "a", count: 3 },
        { value: "b", count: 2 },
      ]);
    });

    test("top_k breaks ties by value: strings, then numbers, then booleans", () => {
      const ranking = one("json", "top_k", {}, [true, 10, false, "b", 9.5, "a"]);
      expect(ranking.map(({ value }) => value)).toEqual(["a", "b", 9.5, 10, false, true]);
    });

    test("the number 5 and the string 5 are different values", () => {
      expect(one("json", "n_unique", {}, [5, "5", 5])).toBe(2);
    });

    test("bloom_member tells whether the latest value had been seen before", () => {
      const answers = letters.map((_, i) => one("str", "bloom_member", {}, letters.slice(0, i + 1)));
      expect(answers).toEqual([false, false, false, true, true, true]);
    });

    test("at its cap, entropy drops new categories and keeps counting known ones", () => {
      expect(one("str", "entropy", { max_categories: 2 }, ["a", "b", "c", "d", "a", "b"])).toBe(1);
    });

    test("quantile interpolates between ranks", () => {
      expect(one("f64", "quantile", {}, [10, 20, 40, 80])).toBe(30);
      expect(one("f64", "quantile", { q: 0.75 }, [10, 20, 40, 80])).toBe(50);
      expect(
        one(
          "f64",
          "quantile",
          { q: 0.95 },
          times(20, (i) => i + 1),
        ),
      ).toBe(19.05);
    });

    test("the quantile sketch answers with the middle of a bin, but never outside the data", () => {
      // The model gives the value at the rank itself, and the bound around it.
      expect(
        one(
          "f64",
          "quantile",
          { q: 0.5 },
          times(1000, (i) => i + 1),
        ),
      ).toBe(subject === "model" ? 500 : 497.8292);
      expect(
        one(
          "f64",
          "quantile",
          { q: 0.5 },
          times(300, () => 100),
        ),
      ).toBe(100);
    });

    test("an expression can stand in for the field", () => {
      const agg = each(["n_unique", "entropy"], { expr: "quadkey(x, x, 7)" });
      expect(given("f64", agg, atOnce([10, 10.01, 50, 50.01]))()).toEqual({ n_unique: 2, entropy: 1 });
    });
  });

  test("point operators skip null and missing values, which take no slot", () => {
    const sized = (op, n, params) => feature(op, { field: "x", n, ...params });
    const agg = {
      ...each(["first", "last"], { field: "x" }),
      ...each(["first_n", "last_n"], { field: "x", n: 2 }),
      lag1: sized("lag", 1),
      lag2: sized("lag", 2),
      lag3: sized("lag", 3),
      recent: sized("last_n", 1, { window: "2s" }),
    };
    const read = given("str?", agg, [[1000, null], [2000, "a"], [3000, "b"], [4000], [5000, "c"]]);
    const row = {
      first: "a",
      last: "c",
      first_n: ["a", "b"],
      last_n: ["b", "c"],
      lag1: "b",
      lag2: "a",
      lag3: null,
    };
    expect(read(6999)).toEqual({ ...row, recent: ["c"] });
    expect(read(7000)).toEqual({ ...row, recent: [] });
  });

  describe("recency", () => {
    test("times and runs follow the matches", () => {
      const where = "x";
      const agg = {
        ...each(["first_seen", "last_seen", "age", "has_seen", "time_since"], { where }),
        ...each(["streak", "max_streak", "negative_streak"], { where }),
        second: feature("time_since_last_n", { where, n: 2 }),
        fourth: feature("time_since_last_n", { where, n: 4 }),
        in5s: feature("first_seen_in_window", { where, window: "5s" }),
        in6s: feature("first_seen_in_window", { where, window: "6s" }),
      };
      const events = [1000, 2000, 3000, 4500, 6000, 7000].map((t) => [t, t >= 2000 && t <= 4500]);
      expect(given("bool", agg, events)(10_000)).toEqual({
        first_seen: 2000,
        last_seen: 4500,
        age: 8000,
        has_seen: true,
        time_since: 5500,
        streak: 0,
        max_streak: 3,
        negative_streak: 2,
        second: 7000,
        fourth: null,
        in5s: false,
        in6s: true,
      });
    });

    test("without a condition a streak is the event count, whatever its field holds and however long it idles", () => {
      const agg = each(["streak", "max_streak", "negative_streak"], { field: "x" });
      expect(given("i64?", agg, atOnce([1, null, 3]))(1e9)).toEqual({
        streak: 3,
        max_streak: 3,
        negative_streak: 0,
      });
    });

    test("a condition that is null ends a streak", () => {
      const agg = each(["streak", "negative_streak"], { where: "x > 0" });
      expect(given("i64?", agg, atOnce([1, 1, null]))()).toEqual({ streak: 0, negative_streak: 1 });
    });
  });

  describe("decay", () => {
    const steps = [
      [0, 10],
      [1000, 20],
      [3000, 40],
    ];

    test.each([
      ["a value weighs by the gap before it", steps, [33.75, 123.4375, 0.562544]],
      [
        "values in one millisecond are one observation",
        [
          [0, 10],
          [1000, 20],
          [1000, 40],
        ],
        [20, 150, 1.632993],
      ],
      ["the first millisecond has all the weight", atOnce([10, 20, 60]), [30, 466.6667, 1.38873]],
      ["one value has no variance and no score", [[0, 10]], [10, 0, null]],
    ])("%s, and nothing moves between events", (_, events, [ewma, ewvar, ew_zscore]) => {
      const read = given(
        "f64",
        each(["ewma", "ema", "ewvar", "ew_zscore"], { field: "x", half_life: "1s" }),
        events,
      );
      for (const now of [3000, 99_000]) expect(read(now)).toEqual({ ewma, ema: ewma, ewvar, ew_zscore });
    });

    test("decayed totals go on decaying until they are read", () => {
      const agg = {
        sum: feature("decayed_sum", { field: "x", half_life: "1s" }),
        n: feature("decayed_count", { half_life: "1s" }),
      };
      const read = given("f64", agg, steps);
      expect(read(3000)).toEqual({ sum: 46.25, n: 1.375 });
      expect(read(5000)).toEqual({ sum: 11.5625, n: 0.34375 });
    });

    test("twa weighs the current value too, and carries it into an empty window", () => {
      const read = given("f64", each(["twa"], { field: "x", window: "64s" }), steps);
      expect([3000, 5000, 65_000, 70_000].map((now) => read(now).twa)).toEqual([16.66667, 26, 39.68254, 40]);
    });

    test("before any time has passed, twa is the latest value", () => {
      expect(one("f64", "twa", {}, [1, 2, 3])).toBe(3);
    });
  });

  describe("velocity", () => {
    test("results come down as events leave the window", () => {
      const window = "64s";
      const agg = {
        rate: feature("rate_of_change", { field: "x", window }),
        gap: feature("inter_arrival_stats", { window }),
        burst: feature("burst_count", { window, sub_window: "1s" }),
        ...each(["trend", "trend_residual", "value_change_count"], { field: "x", window }),
        z: feature("z_score", { field: "x", baseline_window: window }),
        delta: feature("delta_from_prev", { field: "x" }),
      };
      const read = given("f64", agg, [
        [1000, 10],
        [2000, 14],
        [2500, 14],
        [5000, 24],
      ]);
      const row = (now) => ((values) => Object.keys(agg).map((name) => values[name]))(read(now));
      expect(row(5000)).toEqual([0.004, 1333.333, 2, 0.003482014, 0.2302158, 2, 1.423271, 10]);
      expect(row(65_000)).toEqual([0.004, 1500, 2, 0.003548387, 0.1612903, 2, 1.154701, 10]);
      expect(row(66_000)).toEqual([null, null, 1, null, null, 1, null, 10]);
      expect(row(69_000)).toEqual([null, null, 0, null, null, 0, null, 10]);
    });

    test("a second event in one millisecond leaves the rate alone but starts the next pair", () => {
      const [agg, burst] = [
        each(["rate_of_change"], { field: "x" }),
        [
          [0, 0],
          [10, 10],
          [10, 50],
        ],
      ];
      expect(given("f64", agg, burst)()).toEqual({ rate_of_change: 1 });
      expect(given("f64", agg, [...burst, [20, 70]])()).toEqual({ rate_of_change: 2 });
    });

    test("a trend keeps its precision at real clock times, and is exactly flat for a constant", () => {
      const agg = each(["trend", "trend_residual"], { field: "x" });
      const fit = (value) =>
        given(
          "f64",
          agg,
          times(10, (i) => [FRIDAY_8AM + i * 1000, value(i)]),
        )();
      expect(fit((i) => i).trend).toBe(0.001);
      expect(fit(() => 0.1)).toEqual({ trend: 0, trend_residual: 0 });
    });

    test("an outlier is judged against at least five earlier values that have some spread", () => {
      expect(one("f64", "outlier_count", {}, [10, 12, 11, 9, 13, 30, 11])).toBe(1);
      expect(one("f64", "outlier_count", {}, [10, 12, 11, 9, 30])).toBe(0);
      expect(one("f64", "outlier_count", {}, [10, 10, 10, 10, 10, 30])).toBe(0);
    });

    test("going back to an earlier value is a change, and nulls in between are not", () => {
      expect(one("str?", "value_change_count", {}, ["A", null, "A", "B", "A"])).toBe(2);
    });
  });

  describe("buffer", () => {
    test("histogram cells are closed below and open above", () => {
      const cells = one("f64", "histogram", { buckets: [0, 2.5, 10] }, [-1, 0, 2.5, 9.99, 10]);
      expect(cells).toEqual({ "<0": 1, "0-2.5": 1, "2.5-10": 2, ">=10": 1 });
    });

    test("histogram labels keep signs and never use an exponent", () => {
      expect(one("f64", "histogram", { buckets: [-5, -1, 1e-7, 1e21] }, [-3])).toEqual({
        "<-5": 0,
        "-5--1": 1,
        "-1-0.0000001": 0,
        "0.0000001-1000000000000000000000": 0,
        ">=1000000000000000000000": 0,
      });
    });

    test("clock histograms count by UTC hour and weekday, and have every cell", () => {
      const row = given("i64?", each(["hour_of_day_histogram", "dow_hour_histogram"]), [[FRIDAY_8AM]])();
      expect(row.hour_of_day_histogram).toEqual(times(24, (hour) => (hour === 8 ? 1 : 0)));
      expect(Object.keys(row.dow_hour_histogram)).toHaveLength(168);
      expect(row.dow_hour_histogram).toMatchObject({ "Mon-00": 0, "Fri-08": 1, "Sun-23": 0 });
    });

    test("seasonal_deviation keeps its precision for large values", () => {
      expect(one("f64", "seasonal_deviation", {}, [10, 20, 30])).toBe(1);
      expect(one("f64", "seasonal_deviation", {}, [1e9 + 1, 1e9 + 2, 1e9 + 3])).toBe(1);
    });

    test("seasonal_deviation compares with the same hour of other days, whenever it is read", () => {
      const events = [
        [0, 10],
        [HOUR_MS, 999],
        [24 * HOUR_MS, 20],
        [48 * HOUR_MS, 30],
      ];
      expect(given("f64", each(["seasonal_deviation"], { field: "x" }), events)(49 * HOUR_MS)).toEqual({
        seasonal_deviation: 1,
      });
    });

    test("untracked categories still count in event_type_mix's denominator", () => {
      const letters = ["b", "a", "c", "a", "b", "a"];
      expect(one("str", "event_type_mix", { max_categories: 2 }, letters)).toEqual({ a: 0.5, b: 0.3333333 });
      expect(one("str", "event_type_mix", { categories: ["c", "z"] }, letters)).toEqual({ c: 0.1666667 });
    });

    test("event_type_mix names a category by its text, and skips fractions", () => {
      expect(one("json", "event_type_mix", {}, [7, "7", true, 1.5, "x"])).toEqual({
        7: 0.5,
        true: 0.25,
        x: 0.25,
      });
      expect(one("f64", "event_type_mix", {}, [7, 1.5, -2])).toEqual({ 7: 0.5, "-2": 0.5 });
    });

    test("most_recent_n lists oldest first, and a reservoir fills in order", () => {
      expect(one("str", "most_recent_n", { n: 3 }, ["b", "a", "c", "a", "b", "a"])).toEqual(["a", "b", "a"]);
      expect(one("str", "reservoir_sample", { samples: 3 }, ["b", "a", "c"])).toEqual(["b", "a", "c"]);
    });
  });

  describe("geo", () => {
    function travel(points) {
      const agg = {
        ...each(["geo_velocity", "geo_distance", "geo_spread", "distance_from_home"]),
        from_last_two: feature("distance_from_home", { samples: 2 }),
      };
      const { push, read } = entity(subject, { lat: "f64", lon: "f64?" }, agg);
      for (const [t, lat, lon] of points) push(t, { lat, lon });
      return rounded(read(points.at(-1)[0]));
    }

    test("distances follow the haversine, and the speed is the highest so far", () => {
      expect(
        travel([
          [0, 0, 0],
          [HOUR_MS, 0, 1],
          [4_500_000, 1, 1],
        ]),
      ).toEqual({
        geo_velocity: 444.7797,
        geo_distance: 222.3899,
        geo_spread: 74.21271,
        distance_from_home: 82.87859,
        from_last_two: 55.59746,
      });
    });

    test("a point needs both coordinates, and one point has gone nowhere", () => {
      expect(
        travel([
          [0, 5, null],
          [1, 6, 6],
        ]),
      ).toEqual({
        geo_velocity: 0,
        geo_distance: 0,
        geo_spread: null,
        distance_from_home: 0,
        from_last_two: 0,
      });
    });

    test("points on either side of the date line are neighbours", () => {
      expect(
        travel([
          [0, 0, 179],
          [1, 0, -179],
        ]),
      ).toMatchObject({ geo_spread: 111.32, distance_from_home: 111.1949 });
    });

    test("a jump within one millisecond is rated as taking one", () => {
      expect(
        travel([
          [0, 0, 0],
          [0, 0, 1],
        ]).geo_velocity / HOUR_MS,
      ).toBeCloseTo(111.1949, 3);
    });
  });
});
