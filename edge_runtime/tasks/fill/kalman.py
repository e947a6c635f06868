"""A Kalman filter over a group of sensors. Only those that are silent are uncertain, so only they cost anything."""

import copy

import numpy as np
from numpy.typing import NDArray

from edge_runtime.stream.local_clock import time_of_week
from edge_runtime.times import DAY

SPANS = (1, 3, 16, 128)
"""Each sensor's state is a moving average over each of these numbers of steps."""
CLOCK_TERMS = 6
FURTHEST = 12.0
"""Standard deviations. A wilder value says no more than this about other sensors."""
_RATES = 1 / np.array(SPANS)[:, None]
_MANY_SILENT = 12
_SETTLED_STEPS = 8
_WIDEST = 4.0
"""Standard deviations. Dynamics that explode may not take the uncertainty beyond this."""


def clock_terms(instants: NDArray[np.int64], timezone: str) -> NDArray[np.float32]:
    """The first three harmonics of the local day."""
    angle = (2 * np.pi / DAY) * (time_of_week(instants, timezone) % DAY)[:, None] * np.arange(1, 1 + CLOCK_TERMS // 2)
    return np.concatenate([np.sin(angle), np.cos(angle)], axis=1, dtype=np.float32)


class KalmanFilter:
    """`dynamics` turns (this step's values, the averages before it, the clock) into independent unit errors.

    It is linear, so it fails for a sensor that switches, and for relations that change with the season.
    """

    def __init__(self, dynamics: NDArray) -> None:
        count = self.count = dynamics.shape[1]
        self._dynamics = dynamics.astype(np.float64)
        self._terms = np.zeros(len(dynamics))
        """This step's values, the averages for each of the SPANS, and the clock."""
        self._silent = np.arange(count)
        self._covariance_root: NDArray = np.tile(np.eye(count), (len(SPANS), 1))
        """Of the silent sensors' averages. At first nothing is known."""
        self._unchanged = 0
        self._corrected = np.zeros(0, np.intp)
        """The terms that a step's errors correct."""
        self._gain = np.zeros((0, count))
        self._deviation = np.zeros(0)

    def fork(self) -> "KalmanFilter":
        """A filter that goes on from here by itself."""
        fork = copy.copy(self)
        fork._terms = self._terms.copy()  # all else is replaced, never changed in place
        return fork

    def follow(self, values: NDArray, unknown: NDArray[np.bool_], clock: NDArray) -> tuple[NDArray, NDArray]:
        """`values` (steps, sensors) with estimates where `unknown`, and those estimates' standard deviations."""
        tracked = values.clip(-FURTHEST, FURTHEST)
        deviation = np.zeros_like(values)
        now = self._terms[: self.count]
        averages = self._terms[self.count : -CLOCK_TERMS].reshape(-1, self.count)
        for row, any_unknown in enumerate(unknown.sum(1).tolist()):
            now[:] = tracked[row]
            if any_unknown or len(self._silent):
                silent = unknown[row].nonzero()[0]
                now[silent] = averages[0, silent]
                self._terms[-CLOCK_TERMS:] = clock[row]
                if self._gain_is_stale(silent):
                    self._renew_gain(silent)
                corrected = self._terms[self._corrected] - self._gain @ (self._terms @ self._dynamics)
                self._terms[self._corrected] = np.minimum(np.maximum(corrected, -FURTHEST), FURTHEST)
                tracked[row] = now
                deviation[row, silent] = self._deviation
            averages += _RATES * (now - averages)
        return tracked, deviation

    def _gain_is_stale(self, silent: NDArray[np.intp]) -> bool:
        """A new gain costs the cube of the number silent, so a wide outage renews it ever more rarely."""
        same = len(silent) > _MANY_SILENT and np.array_equal(silent, self._silent)
        self._unchanged = self._unchanged + 1 if same else 0
        return self._unchanged < _SETTLED_STEPS or self._unchanged.bit_count() == 1

    def _renew_gain(self, silent: NDArray[np.intp]) -> None:
        """The unknowns are the silent values, then the unit errors that the root turns into errors of the averages."""
        new = len(silent)
        root = self._covariance_root  # (spans * earlier silent, unit errors)
        uncertain = (self._silent + self.count * np.arange(1, 1 + len(SPANS))[:, None]).ravel()
        effect = np.concatenate([self._dynamics[silent], root.T @ self._dynamics[uncertain]])  # (unknowns, sensors)
        unknowns = len(effect)
        precision = effect @ effect.T
        precision.flat[new * (unknowns + 1) :: unknowns + 1] += 1  # the unit errors' prior
        covariance = np.linalg.inv(precision)
        gain = covariance @ effect
        self._corrected = np.concatenate([silent, uncertain])
        self._gain = np.concatenate([gain[:new], root @ gain[new:]])
        self._deviation = np.sqrt(np.abs(covariance.diagonal()[:new]))

        onward = np.zeros((len(SPANS), self.count, unknowns))  # the next averages, in terms of the unknowns
        by_span = root.reshape(len(SPANS), len(self._silent), unknowns - new)
        onward[:, self._silent, new:] = by_span * (1 - _RATES[..., None])
        onward[:, silent, np.arange(new)] = _RATES
        onward *= (_WIDEST / np.maximum(_WIDEST, np.bincount(silent, self._deviation, self.count)))[:, None]
        kept = onward[:, silent].reshape(len(SPANS) * new, unknowns)
        self._covariance_root = np.linalg.cholesky(kept @ covariance @ kept.T + 1e-8 * np.eye(len(kept)))
        self._silent = silent
