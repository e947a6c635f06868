"""Time-Aware Tensor Decomposition (Ahn, Jang and Kang, arXiv 2012.08855), with plain CP and TATD-0.

A reading is the sum, over the rank, of a time factor times a place factor times a quantity factor. It loses to a
straight line wherever a sensor has a life of its own, which no few shared factors can hold.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import convolve1d
from scipy.sparse.linalg import LinearOperator, cg

from edge_runtime.data.sensors import Sensor
from training.tasks.fill.smoother import interpolated

Variant = Literal["tatd", "tatd0", "cp"]
_KERNEL_WIDTH = 0.5
"""The Gaussian's standard deviation, as a share of the window's reach."""
_RIDGE = 0.01
_SMOOTHINGS = (0.1, 1.0, 10.0, 100.0, 1000.0)
_TRIAL_ROWS = 3000
_TIME_ITERATIONS = 4


@dataclass(frozen=True)
class Decomposition:
    """The method's settings for one table. It fails where a sensor shares little with the others."""

    place: NDArray[np.intp]
    quantity: NDArray[np.intp]
    """Each sensor's position along the tensor's two other axes."""
    variant: Variant = "tatd"
    rank: int = 10
    window: int = 3
    smoothing: float = 10.0
    sweeps: int = 25

    def rebuilt(self, standard: NDArray[np.float32]) -> NDArray[np.float32]:
        """The model's value in every cell of (steps, sensors), fitted on those that are not NaN."""
        known = (~np.isnan(standard)).astype(np.float32)
        value = np.nan_to_num(standard)
        rng = np.random.default_rng(0)
        places, quantities = (rng.normal(0.5, 0.5, (axis.max() + 1, self.rank)) for axis in (self.place, self.quantity))
        loadings = (places[self.place] * quantities[self.quantity]).astype(np.float32)
        start = value if self.variant == "cp" else interpolated(standard)
        times = start @ np.linalg.solve(loadings.T @ loadings + np.eye(self.rank, dtype=np.float32), loadings.T).T
        pull = self.pulls(known.sum(1))
        for _ in range(self.sweeps):
            grams = _per_sensor(times, known)
            moments = value.T @ times
            ridge = _RIDGE * len(value) * np.eye(self.rank)
            places = _least_squares(self.place, quantities[self.quantity], grams, moments, ridge)
            quantities = _least_squares(self.quantity, places[self.place], grams, moments, ridge)
            loadings = (places[self.place] * quantities[self.quantity]).astype(np.float32)
            times = self._better_times(times, loadings, value, known, pull)
        return times @ loadings.T

    def pulls(self, readings: NDArray) -> NDArray[np.float32]:
        """How hard each step's factor is pulled toward its neighbours, given how many readings each step has."""
        if self.variant != "tatd":
            return np.full(len(readings), self.smoothing * (self.variant == "tatd0"), np.float32)
        density = 0.001 + 0.998 * (readings - readings.min()) / max(np.ptp(readings), 1)
        return (self.smoothing * (1 - density)).astype(np.float32)

    def tuned(self, standard: NDArray[np.float32], hidden: NDArray[np.bool_]) -> "Decomposition":
        """With the smoothing that best recovers the `hidden` cells, in the stretch that has most of them."""
        if self.variant == "cp" or not hidden.any():
            return self
        start = _TRIAL_ROWS * int(np.bincount(hidden.nonzero()[0] // _TRIAL_ROWS).argmax())
        standard = standard[start : start + _TRIAL_ROWS]
        hidden = hidden[start : start + _TRIAL_ROWS]
        seen = np.where(hidden, np.nan, standard)
        trials = [replace(self, smoothing=smoothing) for smoothing in _SMOOTHINGS]
        return min(trials, key=lambda trial: float(np.abs(trial.rebuilt(seen) - standard)[hidden].mean()))

    def _better_times(
        self, times: NDArray, loadings: NDArray, value: NDArray, known: NDArray, pull: NDArray
    ) -> NDArray:
        """The loss is quadratic in the time factors, so conjugate gradients take the place of the paper's Adam."""
        reach = self.window // 2
        kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / (_KERNEL_WIDTH * reach)) ** 2).astype(np.float32)
        kernel[reach] = 0

        def around(factors: NDArray) -> NDArray:
            return convolve1d(factors, kernel, axis=0, mode="constant")

        total = around(np.ones((len(times), 1), np.float32)) + 1e-9
        pull = pull[:, None]

        def curvature(flat: NDArray) -> NDArray:
            factors = flat.reshape(times.shape)  # (steps, rank)
            strain = pull * (factors - around(factors) / total)
            fitted = factors @ loadings.T
            fitted *= known
            return fitted @ loadings + strain - around(strain / total) + _RIDGE * factors

        sizes, axes = np.linalg.eigh(loadings.T @ loadings)
        stiffness = known.mean(1, keepdims=True) * sizes.clip(min=0) + pull + _RIDGE

        def precondition(flat: NDArray) -> NDArray:
            return (flat.reshape(times.shape) @ axes / stiffness) @ axes.T

        hessian, preconditioner = (
            LinearOperator((times.size,) * 2, each, dtype=np.float32) for each in (curvature, precondition)
        )
        solved, _ = cg(hessian, (value @ loadings).ravel(), times.ravel(), M=preconditioner, maxiter=_TIME_ITERATIONS)
        return solved.reshape(times.shape)


def tensor_axes(sensors: Sequence[Sensor]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """A sensor with no place and quantity, or with those of another, is a place of its own: a row of a matrix."""
    taken: dict[tuple[str, str], int] = {}
    places = []
    for column, sensor in enumerate(sensors):
        first = taken.setdefault((sensor.place, sensor.quantity), column) == column
        has_place = first and sensor.place and sensor.quantity
        places.append(f"place {sensor.place}" if has_place else f"sensor {sensor.name} {column}")
    quantities = [sensor.quantity for sensor in sensors]
    return np.unique(places, return_inverse=True)[1], np.unique(quantities, return_inverse=True)[1]


def _per_sensor(times: NDArray, known: NDArray) -> NDArray:
    """(sensors, rank, rank): the Gram matrix of the time factors over each sensor's known steps."""
    return np.stack([known.T @ (times * column[:, None]) for column in times.T], 1)


def _least_squares(axis: NDArray, other: NDArray, grams: NDArray, moments: NDArray, ridge: NDArray) -> NDArray:
    """The factors along one axis, with each sensor's factors along the `other` held."""
    gram = np.zeros((axis.max() + 1, *ridge.shape))
    moment = np.zeros((axis.max() + 1, len(ridge)))
    np.add.at(gram, axis, grams * other[:, :, None] * other[:, None, :])
    np.add.at(moment, axis, moments * other)
    return np.linalg.solve(gram + ridge, moment[..., None])[..., 0]
