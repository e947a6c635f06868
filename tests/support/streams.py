"""Feeding an engine in pieces, and comparing what comes out."""

from itertools import pairwise

import msgspec
import pytest

from edge_runtime.engine.engine import Engine


def run_in_pieces(bundle, readings, cuts=()):
    """(results, concerns) as plain data, in an order that does not depend on the cuts."""
    engine = Engine(bundle)
    outputs = [engine.feed(readings[start:stop]) for start, stop in pairwise([0, *sorted(cuts), len(readings)])]
    outputs.append(engine.finish())
    results = sorted((r for out in outputs for r in out.results), key=lambda r: (r.task, r.subject(), r.time))
    concerns = sorted((c for out in outputs for c in out.concerns), key=lambda c: (c.key, c.time))
    return msgspec.to_builtins(results), [(c.key, c.time, c.active) for c in concerns]


def roughly(value):
    """Compares equal to the same structure with floats that differ by rounding."""
    if isinstance(value, dict):
        return {key: roughly(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(roughly, value))
    return pytest.approx(value, rel=2e-3, abs=2e-3) if isinstance(value, float) else value
