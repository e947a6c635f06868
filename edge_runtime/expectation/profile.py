"""How each sensor usually runs through the day."""

import numpy as np
from numpy.typing import NDArray

from edge_runtime.expectation.spec import CLOCK_HARMONICS
from edge_runtime.expectation.tuning import TUNING
from edge_runtime.times import DAY, HOUR

WORKING_DAYS = 5

_HOURS = 24
_PHASES = np.array([0, np.pi / 2]).repeat(CLOCK_HARMONICS)
_TURNS = np.tile(np.arange(1, CLOCK_HARMONICS + 1), 2)


def profile_at(profile: NDArray, time_of_week: NDArray[np.int64]) -> NDArray[np.float32]:
    """(rows, members) of a `profile` that is (kinds of day, slots, members). A second kind of day is the weekend's."""
    kinds, slots, _ = profile.shape
    kind = (time_of_week // DAY >= WORKING_DAYS) * (kinds - 1)
    slot, rest = np.divmod(time_of_week % DAY * slots, DAY)
    early = profile[kind, slot]
    return early + (rest / DAY).astype(np.float32)[:, None] * (profile[kind, (slot + 1) % slots] - early)


def clock_terms(time_of_week: NDArray[np.int64]) -> NDArray[np.float32]:
    """(rows, 2 * CLOCK_HARMONICS) waves over the day."""
    return np.sin(2 * np.pi * (time_of_week % DAY / DAY)[:, None] * _TURNS + _PHASES).astype(np.float32)


class Profile:
    """The trained profile, and an hourly correction that follows the seasons: the sun reaches a room only in spring."""

    def __init__(self, trained: NDArray, adapts: NDArray[np.bool_], step: int) -> None:
        self.correction = np.zeros((_HOURS, len(adapts)), np.float32)
        self.sum = np.zeros(self.correction.shape)
        """Of the departures in the open block, by the hour."""
        self._trained = trained
        self._gain = adapts * (step <= HOUR) * TUNING.profile_rate * step / HOUR
        self._adapts = bool(self._gain.any())

    def at(self, time_of_week: NDArray[np.int64]) -> NDArray[np.float32]:
        trained = profile_at(self._trained, time_of_week)
        return trained + profile_at(self.correction[None], time_of_week) if self._adapts else trained

    def note(self, time_of_week: NDArray[np.int64], departure: NDArray, learn: NDArray[np.bool_]) -> None:
        if self._adapts:
            hour = (time_of_week + HOUR // 2) // HOUR % _HOURS
            np.add.at(self.sum, hour, np.where(learn & (departure == departure), departure, 0))

    def close_block(self) -> None:
        correction = self.correction + self._gain * self.sum
        self.correction = (correction - correction.mean(axis=0)).astype(np.float32)  # the mean is the baseline's
        self.sum[:] = 0
