"""Simulated faults in a real table, for scoring `kith clean` where nobody has flagged the readings."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray

KINDS = ("spike", "bias", "drift", "stuck", "noise")
_EACH = 12
_STEPS = 24, 240
_SIZES = 1.0, 3.0
"""In standard deviations of the sensor. Noise gets a third of that."""


@dataclass(frozen=True)
class InjectedFault:
    """Where a fault was put."""

    kind: str
    sensor: str
    rows: slice


def with_faults(table: pd.DataFrame, seed: int = 0) -> tuple[pd.DataFrame, list[InjectedFault]]:
    """One fault at a time, spread over the whole table, each on a sensor chosen at random."""
    rng = np.random.default_rng(seed)
    faulty = table.copy()
    faults = []
    starts = np.linspace(_STEPS[1], len(table) - 2 * _STEPS[1], _EACH * len(KINDS)).astype(int)
    for start, kind in zip(starts.tolist(), rng.permutation(KINDS * _EACH).tolist(), strict=True):
        sensor = str(rng.choice(table.columns))
        steps = rng.integers(1, 4) if kind == "spike" else np.exp(rng.uniform(*np.log(_STEPS)))
        rows = slice(start, start + int(steps))
        size = rng.choice([-1, 1]) * rng.uniform(*_SIZES) * table[sensor].std()
        faulty.iloc[rows, table.columns.get_loc(sensor)] = _spoilt(table[sensor].to_numpy()[rows], kind, size, rng)
        faults.append(InjectedFault(kind, sensor, rows))
    return faulty.round(4), faults


def _spoilt(value: NDArray, kind: str, size: float, rng: Generator) -> NDArray:
    if kind == "stuck":
        return np.full(len(value), value[0])
    if kind == "drift":
        return value + size * np.arange(1, len(value) + 1) / len(value)
    if kind == "noise":
        return value + rng.normal(0, abs(size) / 3, len(value))
    return value + size
