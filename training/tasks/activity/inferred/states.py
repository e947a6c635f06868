"""The hidden states of a home, and how likely each change of state is before anything is known of this one."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.roles import Role
from edge_runtime.times import MINUTE
from training.tasks.activity.inferred.evidence import SLOT
from training.tasks.activity.inferred.situations import ACTIVITIES, Situation, situations_of

_MINUTES = SLOT / MINUTE
_LONG_PAUSE = 6
"""Times as long as a usual one. Without it, a night with no movement is too unlikely to be sleep."""
_LONG_PAUSE_SHARE = 0.1
_LEAVING_WHEN_MOVING = 0.1
_MOST = 0.9
_MISSED_DOOR = 1e-10
_HOLE = 1e-12
_END_OF_HOLE = 1e-4
_MEAL_FADES_MINUTES = 30


class HomeStates:
    """Each sensed situation has three states: moving, pausing, and pausing for long. Then come the unsensed
    situations, and last a hole in the recording."""

    def __init__(self, roles: Sequence[Role]) -> None:
        self.sensed, self.unsensed = situations_of(roles)
        self.situations = [*self.sensed * 3, *self.unsensed]
        self.count = len(self.situations) + 1
        self.moving = slice(len(self.sensed))
        self.pausing = slice(len(self.sensed), 2 * len(self.sensed))
        self.hole = self.count - 1
        self.activity = np.array([*(ACTIVITIES.index(each.activity) for each in self.situations), -1])
        self.rates = np.zeros((self.count, len(roles)))
        """(states, sensors): `Situation.rate`, for all three states of a situation."""
        self.rates[: self.hole] = [[situation.rate(role) for role in roles] for situation in self.situations]

    def named(self, name: str) -> list[int]:
        return [state for state, situation in enumerate(self.situations) if situation.name == name]

    def transitions(self) -> NDArray[np.float64]:
        """(from, to), per slot."""
        matrix = np.zeros((self.count, self.count))
        for situation in self.sensed:
            self._fill_sensed(matrix, situation)
        for situation in self.unsensed:
            (state,) = self.named(situation.name)
            ending = _MINUTES / situation.minutes
            if situation.name == "away":
                matrix[state, self.named("doorway")[:1]] = ending
                ending = _MISSED_DOOR
            matrix[state] += ending * self._entries(None)
            matrix[state, state] = 1 - matrix[state].sum()
        # A meal away from the table turns into whatever is done there, with no sensor to tell when.
        for name in ("relax", "work"):
            matrix[np.ix_(self.named("tray"), self.named(name)[1:2])] += _MINUTES / _MEAL_FADES_MINUTES
        matrix[self.named("meal"), self.named("elsewhere")] += _MINUTES / _MEAL_FADES_MINUTES / 2
        matrix[:, self.named("away")] += _MISSED_DOOR
        matrix[self.hole] = _END_OF_HOLE * self._entries(None)
        matrix[:, self.hole] = _HOLE
        matrix[self.hole, self.hole] = 1
        return matrix / matrix.sum(1, keepdims=True)

    def by_hour(self, hour: NDArray[np.float64]) -> NDArray[np.float64]:
        """(times, states): how well each state suits the hour, up to 1. Night is about 23:00 to 08:00."""
        from_mid_sleep = np.abs((hour - 3.5 + 12) % 24 - 12)
        night = 1 / (1 + np.exp(1.2 * (from_mid_sleep - 4.5)))
        suits = {"bed": 0.3 + 0.7 * night, "nap": 0.05 + 0.95 * night, "away": 1 - 0.5 * night}
        awake = 1 - 0.9 * night
        return np.stack([*(suits.get(each.name, awake) for each in self.situations), np.ones(len(hour))], 1)

    def _fill_sensed(self, matrix: NDArray[np.float64], situation: Situation) -> None:
        moving, pausing, pausing_long = self.named(situation.name)
        ending = min(_MOST, _MINUTES / situation.minutes)
        stirring = min(_MOST, _MINUTES / situation.pause_minutes)
        leaving = max(ending, _LEAVING_WHEN_MOVING)
        matrix[moving] = leaving * self._entries(situation)
        matrix[moving, [moving, pausing, pausing_long]] = (1 - leaving) / 2 * np.array([1, 1, _LONG_PAUSE_SHARE])
        for state, pace in ((pausing, 1), (pausing_long, 1 / _LONG_PAUSE)):
            matrix[state] = pace * ending * self._entries(situation)
            matrix[state, moving] = pace * (1 - ending) * stirring
            matrix[state, state] = 1 - matrix[state].sum()

    def _entries(self, after: Situation | None) -> NDArray[np.float64]:
        """Where someone goes next. A sensed situation starts with movement; an unsensed one follows a sensed one."""
        shares = np.zeros(self.count)
        for situation in self.sensed if after is None else (*self.sensed, *self.unsensed):
            if situation is not after:
                shares[self.named(situation.name)[0]] = situation.follows.get(
                    after.name if after else "", situation.entries
                )
        return shares / shares.sum()
