"""Connects beava's own client to the URL on the command line, or to a server it starts if there is none."""

import json
import sys

import beava as bv


def report(observe):
    """Prints, as JSON, what `observe(app)` returns."""
    app = bv.App(sys.argv[1]) if len(sys.argv) > 1 else bv.App(test_mode=True)
    with app:
        print(json.dumps(observe(app)))
