"""Finds stretches of a history that look like faults, so that they are not learned as normal.

It finds only gross ones that are rare: what comes more than a few times is the sensor's way.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import find_objects, label

from training.models.expectation.tuning import TUNING

_CHUNK = 12
_LEAST_CHUNKS = 2
_LEAST_HISTORY_CHUNKS = 30
_TAIL = 0.15
_LEAST_STUCK_STEPS = 36
_LEAST_CHANGES = 30


@dataclass(frozen=True)
class Stretch:
    """Rows of one sensor that look like a fault."""

    column: int
    rows: slice
    looks: str


def displaced_stretches(signal: NDArray, least_width: NDArray, looks: str) -> list[Stretch]:
    """Where a column of (rows, sensors) stays far from all the rest of it."""
    chunks = len(signal) // _CHUNK
    if chunks < _LEAST_HISTORY_CHUNKS:
        return []
    found = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # a sensor that was silent for a chunk, or throughout
        lows, highs = np.nanquantile(signal[:: 1 + len(signal) // 20_000], [_TAIL, 1 - _TAIL], axis=0)
    for column, (low, high) in enumerate(zip(lows.tolist(), highs.tolist(), strict=True)):
        if not high > low:  # a sensor that nearly always rests does something else when it works
            continue
        middle = np.median(signal[: chunks * _CHUNK, column].reshape(chunks, _CHUNK), axis=1)
        beyond = np.maximum(middle - high, low - middle) / max(high - low, least_width[column])
        runs = [
            run
            for (run,) in find_objects(label(beyond > TUNING.edge_widths)[0])
            if beyond[run].max() > TUNING.far_widths
        ]
        if len(runs) <= TUNING.most_stretches:
            lasting = [run for run in runs if run.stop - run.start >= _LEAST_CHUNKS]
            rows = [slice(max(0, run.start - 1) * _CHUNK, (run.stop + 1) * _CHUNK) for run in lasting]
            found += [Stretch(column, each, looks) for each in rows]
    return found


def stuck_stretches(still_steps: NDArray, most: int = TUNING.most_stretches) -> list[Stretch]:
    """`still_steps` (rows, sensors) is how long each has kept its value, as `Stillness` gives it."""
    found = []
    for column, steps in enumerate(still_steps.T):
        starts = np.flatnonzero(steps[1:] < steps[:-1]) + 1
        ends = np.append(starts, len(steps)) - 1
        if np.count_nonzero(steps == 0) < _LEAST_CHANGES:
            continue
        ordinary = np.sort(np.pad(steps[ends], (most + 1, 0)))[-1 - most]
        for end in ends[steps[ends] > max(_LEAST_STUCK_STEPS, TUNING.stuck_times * ordinary)].tolist():
            first = int(np.flatnonzero(steps[:end] == 0).max(initial=0))
            found.append(Stretch(column, slice(first + 1, end + 1), "stuck"))
    return found
