"""Every operator, as the client's own functions declare it, over three entities."""

import dataclasses
import time

import beava as bv
from report import report

large = bv.col("x") > 15
hour = {"window": "1h"}
decay = {"half_life": "1s"}
place = {"lat": "lat", "lon": "lon"}

OPERATORS = [
    bv.count(**hour),
    bv.sum("x", **hour),
    bv.mean("x", **hour),
    bv.min("x", **hour),
    bv.max("label"),
    bv.var("x", **hour),
    bv.std("x"),
    bv.ratio(where=large, **hour),
    bv.n_unique("x", **hour),
    bv.quantile("x", q=0.9, **hour),
    bv.top_k("label", k=2, **hour),
    bv.bloom_member("x"),
    bv.entropy("label", **hour),
    bv.first("label"),
    bv.last("n"),
    bv.first_n("x", n=3),
    bv.last_n("label", n=3),
    bv.lag("x", n=2),
    bv.first_seen(),
    bv.last_seen(),
    bv.age(),
    bv.has_seen(where=large),
    bv.time_since(),
    bv.time_since_last_n(n=3),
    bv.first_seen_in_window(**hour),
    bv.streak(where=large),
    bv.max_streak(where=large),
    bv.negative_streak(where=bv.col("x") < 15),
    bv.ewma("x", **decay),
    bv.ewvar("x", **decay),
    bv.ew_zscore("x", **decay),
    bv.decayed_sum("x", **decay),
    bv.decayed_count(**decay),
    bv.twa("x", **hour),
    bv.rate_of_change("x", **hour),
    bv.inter_arrival_stats(**hour),
    bv.burst_count(sub_window="50ms", **hour),
    bv.delta_from_prev("n"),
    bv.trend("x", **hour),
    bv.trend_residual("x", **hour),
    bv.outlier_count("x", sigma=2.0, **hour),
    bv.value_change_count("label", **hour),
    bv.z_score("x", baseline_window="1h"),
    bv.histogram("x", buckets=[10, 12.5, 40]),
    bv.hour_of_day_histogram(),
    bv.dow_hour_histogram(),
    bv.seasonal_deviation("x"),
    bv.event_type_mix("label", max_categories=2),
    bv.most_recent_n("n", n=4),
    bv.reservoir_sample("n", samples=12),
    bv.geo_velocity(**place),
    bv.geo_distance(**place),
    bv.geo_spread(**place),
    bv.distance_from_home(samples=4, **place),
]


@bv.event
class Reading:
    id: str
    x: float
    n: int
    label: str
    lat: float
    lon: float


@bv.table(key="id")
def Matched(readings: Reading):
    return readings.group_by("id").agg(**{feature.op: feature for feature in OPERATORS})


@bv.table(key="id")
def Unmatched(readings: Reading):
    never = {f"no_{feature.op}": dataclasses.replace(feature, where="(n < 0)") for feature in OPERATORS}
    return readings.group_by("id").agg(**never)


def observe(app):
    app.register(Reading, Matched, Unmatched)

    def push(entity, n, x):
        fields = {"x": x, "n": n * n, "label": "bacabab"[n % 7], "lat": 50 + n % 5 / 4, "lon": 10.0}
        app.push("Reading", {"id": entity, **fields})
        return fields

    # These are far enough apart to have a millisecond each, which last_seen then tells.
    events = []
    for n, x in enumerate([10.0, 12.5, 11.0, 9.5, 13.0, 80.0, 11.0, 20.0, 41.5]):
        events.append({**push("paced", n, x), "ms": app.get("Matched", "paced")["last_seen"]})
        time.sleep(0.02)
    paced = app.get("Matched", "paced")

    # These are enough to turn an exact quantile into a sketch.
    for n in range(400):
        push("busy", n, n * 37 % 401 + 0.25)

    return {
        "events": events,
        "paced": paced,
        "busy": app.get("Matched", "busy"),
        "unmatched": app.get("Unmatched", "paced"),
    }


report(observe)
