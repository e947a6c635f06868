"""What faults add to a sensor's readings, at a size of about 1. Time is the last axis, and ends now."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from edge_runtime.tasks.faults.spec import DESCRIBED, WINDOW

LENGTH = WINDOW + 1
"""One more than a window, which holds the changes between these."""
AGO = np.arange(LENGTH - 1, -1, -1)


def log_uniform(rng: Generator, low: float, high: float, shape: tuple[int, ...]) -> NDArray:
    return np.exp(rng.uniform(np.log(low), np.log(high), shape))


def age(rng: Generator, count: int, youngest: int, oldest: int) -> NDArray:
    """For how many steps each fault has run. Half are near the length that a label describes."""
    typical = rng.integers(DESCRIBED - 8, DESCRIBED + 6, (count, 1))
    return np.where(rng.random((count, 1)) < 0.5, typical, rng.integers(youngest, oldest + 1, (count, 1)))


def bias(rng: Generator, count: int) -> NDArray:
    return 1.0 * (age(rng, count, 4, 56) > AGO)


def drift(rng: Generator, count: int) -> NDArray:
    run = np.maximum(age(rng, count, 30, 64) - AGO, 0) / DESCRIBED
    return 1.5 * run ** np.where(rng.random((count, 1)) < 0.75, 1, rng.uniform(0.8, 1.6, (count, 1)))


def spike(rng: Generator, count: int) -> NDArray:
    added = np.zeros((count, LENGTH))
    rows = np.arange(count)
    for chance in (1, 0.6, 0.3, 0.15):
        height = rng.uniform(1.2, 2.5, count) * rng.choice([1, -1], count, p=[0.85, 0.15])
        at = -rng.integers(2, DESCRIBED + 1, count)
        added[rows, at] = np.where(rng.random(count) < chance, height, added[rows, at])
    # A glitch can last a few readings. Only a large one is then plainly no real event.
    for row in rows[rng.random(count) < 0.25]:
        width = rng.integers(2, 7)
        ended = rng.integers(1, DESCRIBED - 6)
        added[row] = 0
        added[row, -ended - width : -ended] = 6 * (1 - rng.random(width) * rng.choice([0.05, 1]))
    return added


def noise(rng: Generator, count: int) -> NDArray:
    return rng.normal(0, 0.5, (count, LENGTH)) * (age(rng, count, 12, 110) > AGO)


BUILT_IN_SHAPES = {"bias": bias, "drift": drift, "spike": spike, "noise": noise}


def any_built_in(rng: Generator, count: int) -> NDArray:
    return rng.permutation(np.concatenate([make(rng, count // 4 + 1) for make in BUILT_IN_SHAPES.values()]))[:count]


def mended(rng: Generator, count: int) -> NDArray:
    """Faults that are over: a bias or drift that has snapped back, or anything from before the steps described."""
    ended = rng.integers(5, DESCRIBED, (count, 1))
    began = rng.integers(ended + 10, WINDOW - 2)
    ramp = np.where(rng.random((count, 1)) < 0.5, 1, (began - AGO) / (began - ended))
    snapped_back = ramp * ((ended <= AGO) & (began > AGO))
    long_ago = np.roll(any_built_in(rng, count), 8, axis=1) * (rng.integers(60, LENGTH, (count, 1)) <= AGO)
    long_ago += rng.normal(0, 0.5, (count, LENGTH)) * (rng.integers(58, 90, (count, 1)) <= AGO)
    return np.where(rng.random((count, 1)) < 0.5, snapped_back, long_ago)


# Made-up kinds teach the encoder to tell apart faults that it will first meet on the gateway. Each function draws
# `kinds` new kinds and `each` examples of every one, shaped (kinds, each, LENGTH).


def _cycles(rng: Generator, kinds: int, each: int, shortest: float, longest: float) -> NDArray:
    period = log_uniform(rng, shortest, longest, (kinds, 1, 1))
    steady = rng.random((kinds, 1, 1)) < 0.5
    period = np.where(steady, period.round(), period * rng.uniform(0.95, 1.05, (kinds, each, 1)))
    return (rng.integers(1000, size=(kinds, each, 1)) - AGO + 0.25) / period


def _hum(rng: Generator, kinds: int, each: int) -> NDArray:
    turn = 2 * np.pi * _cycles(rng, kinds, each, 2, 30)
    overtones = rng.normal(0, 0.35, (2, kinds, 1, 1)) * (rng.random((2, kinds, 1, 1)) < 0.4)
    return 0.7 * (np.cos(turn) + overtones[0] * np.sin(2 * turn) + overtones[1] * np.cos(3 * turn))


def _square(rng: Generator, kinds: int, each: int) -> NDArray:
    on = _cycles(rng, kinds, each, 4, 26) % 1 < rng.uniform(0.2, 0.6, (kinds, 1, 1))
    return on - 0.5 * rng.integers(2, size=(kinds, 1, 1))


def _saw(rng: Generator, kinds: int, each: int) -> NDArray:
    phase = _cycles(rng, kinds, each, 4, 26) % 1
    phase = np.where(rng.random((kinds, 1, 1)) < 0.5, phase, 1 - phase)
    return 1.3 * phase ** log_uniform(rng, 0.7, 4, (kinds, 1, 1)) - 0.6 * rng.integers(2, size=(kinds, 1, 1))


def _motif(rng: Generator, kinds: int, each: int) -> NDArray:
    period = rng.integers(3, 17, (kinds, 1, 1))
    values = rng.normal(0, 0.6, (kinds, 1, 16)) * (rng.random((kinds, 1, 16)) < rng.uniform(0.2, 1.2, (kinds, 1, 1)))
    values[..., 0], values[..., 1] = 1, np.minimum(values[..., 1], 0.3)
    return np.take_along_axis(values, (rng.integers(1000, size=(kinds, each, 1)) - AGO) % period, 2)


def _chatter(rng: Generator, kinds: int, each: int) -> NDArray:
    """A loose contact: two levels, and random times between them."""
    flips = rng.random((kinds, each, LENGTH)) < log_uniform(rng, 0.12, 0.5, (kinds, 1, 1))
    return 1.2 * (flips.cumsum(2) % 2)


def _filtered(shocks: NDArray, keep: NDArray, turn: NDArray | float = 0.0) -> NDArray:
    """Each shock dies away, keeping a share of itself every step, and rings by `turn` radians."""
    lag = np.arange(LENGTH)
    response = np.fft.rfft(keep**lag * np.cos(turn * lag), 256)
    return np.fft.irfft(np.fft.rfft(shocks, 256) * response)[..., :LENGTH]


def _knocks(rng: Generator, kinds: int, each: int) -> NDArray:
    shocks = rng.random((kinds, each, LENGTH)) < log_uniform(rng, 0.02, 0.15, (kinds, 1, 1))
    shocks |= rng.integers(8, 28, (kinds, each, 1)) == AGO
    turn = rng.uniform(0.5, 3, (kinds, 1, 1)) * (rng.random((kinds, 1, 1)) < 0.5)
    return 1.5 * _filtered(shocks, rng.uniform(0.55, 0.9, (kinds, 1, 1)), turn)


def _walk(rng: Generator, kinds: int, each: int) -> NDArray:
    """Stairs, or with a stair at every step, a random walk."""
    often = log_uniform(rng, 0.12, 1.5, (kinds, 1, 1))
    stairs = rng.normal(rng.integers(2, size=(kinds, 1, 1)), 1, (kinds, each, LENGTH))
    return 0.6 * (stairs * (rng.random(stairs.shape) < often) * (AGO < DESCRIBED)).cumsum(2)


def _bursts(rng: Generator, kinds: int, each: int) -> NDArray:
    gate = _cycles(rng, kinds, each, 12, 24) % 1 < rng.uniform(0.25, 0.45, (kinds, 1, 1))
    return gate * np.where(rng.random((kinds, 1, 1)) < 0.5, rng.normal(0, 0.8, gate.shape), _hum(rng, kinds, each))


_FAMILIES: tuple[Callable[[Generator, int, int], NDArray], ...]
_FAMILIES = (_hum, _hum, _square, _saw, _motif, _chatter, _knocks, _walk, _bursts)


def made_up(rng: Generator, kinds: int, each: int) -> NDArray:
    drawn = np.concatenate([family(rng, kinds // len(_FAMILIES) + 1, each) for family in _FAMILIES])
    running = age(rng, kinds * each, 30, 100).reshape(kinds, each, 1) > AGO
    return rng.permutation(drawn)[:kinds] * running
