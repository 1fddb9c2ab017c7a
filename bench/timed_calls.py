"""Times calls of beava's own client. The job comes as JSON on standard input, and the figures leave so."""

import itertools
import json
import statistics
import sys
import time

import beava as bv

job = json.load(sys.stdin)
calls = itertools.cycle(job["calls"])


def call_for(method, seconds):
    latencies = []
    deadline = time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline:
        reply = method(*next(calls))
        latencies.append(time.perf_counter() - start)
        if not reply:
            sys.exit("a read found no row")
    return latencies


with bv.App(job["url"]) as app:
    method = getattr(app, job["method"])
    warm_up = call_for(method, job["warmUpSeconds"])
    latencies = call_for(method, job["seconds"])

percentiles = statistics.quantiles(latencies, n=100)
figures = {
    "calls": len(warm_up) + len(latencies),
    "perSecond": len(latencies) / sum(latencies),
    "p50Ms": percentiles[49] * 1000,
    "p99Ms": percentiles[98] * 1000,
}
json.dump(figures, sys.stdout)
