"""Holds some forecasts until what they foretold is known, and corrects the next ones by what that teaches."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from edge_runtime.stream.windows import Windows
from edge_runtime.tasks.adaptation import Adaptation, Tuning
from edge_runtime.times import NEVER

TUNING = Tuning(sharpness=2.0, widening_rate=0.3)
"""Chosen on a house, city air, a transformer, a wind turbine and servers; docs/methods/forecast.md lists the sets."""
_MIXTURES = np.array(
    [
        *([share * site, share * (1 - site), 1 - share] for share in (1, 0.75, 0.5) for site in (1, 0.75, 0.4, 0)),
        [0, 0, 1],
    ]
)
"""Shares of the site's network, the pretrained network and the last value. Bundles store a loss for each row."""
_HANDICAP = 2
_FEWEST_STEPS_APART = 5
_SCORED_A_HORIZON = 5


def new_adaptation(unchanged: NDArray[np.bool_], falls_back: bool = True) -> Adaptation:
    """Until errors say otherwise the networks are believed, but not for a sensor that was `unchanged` in training."""
    of_last = _MIXTURES[:, 2:]
    if not falls_back:
        return Adaptation(TUNING, _MIXTURES, np.tile(1e6 * of_last, len(unchanged)))
    return Adaptation(TUNING, _MIXTURES, _HANDICAP * np.where(unchanged, 2 * (of_last < 1), of_last))


@dataclass(frozen=True)
class Drafts:
    """Forecasts as the graphs give them."""

    rivals: NDArray[np.float32]
    """(steps, 3, columns, horizon), in the order of `_MIXTURES`."""
    reach: NDArray[np.float32]
    """(steps, 2, columns, horizon): how far the interval reaches below and above."""
    sound: NDArray[np.bool_]
    """(steps, columns): the sensor was reporting and trusted, so the forecast is worth scoring."""

    def __getitem__(self, steps: slice | list[int]) -> "Drafts":
        return Drafts(self.rivals[steps], self.reach[steps], self.sound[steps])


class Feedback:
    """Which forecasts are scored, and when, depends on the step's number alone, and so not on batching.

    A draft is scored as it would be corrected now, so drafting it again after a restart loses nothing.
    """

    def __init__(self, horizon: int, least_reach: NDArray[np.float32], adaptation: Adaptation) -> None:
        self.adaptation = adaptation
        self.stride = max(_FEWEST_STEPS_APART, horizon // _SCORED_A_HORIZON)
        """Steps between the forecasts that are scored. Those between would say much the same."""
        self.delay = -(-horizon // self.stride) * self.stride
        """Steps after which one is scored."""
        self.learned_until = -NEVER
        """The number of the last step that a restored state has learned from."""
        self._horizon = horizon
        self._least_reach = least_reach[:, None]
        self._distance = np.sqrt(np.linspace(0, 1, horizon))
        self._truth = Windows(self.delay, (len(least_reach),))
        self._pending: dict[int, tuple[int, Drafts]] = {}
        """By the number of the step from which each was made: that step's row among all so far, and the draft."""
        self._rows = 0

    def correct(self, numbers: NDArray[np.int64], truth: NDArray, rows: NDArray[np.intp], drafts: Drafts) -> NDArray:
        """(rows, 3, columns, horizon): the forecast, low and high, from the `drafts` at these `rows` of the steps.

        `truth` (steps, columns) is NaN wherever a reading must teach nothing.
        """
        known = self._truth.extend(truth)
        first_row = self._rows
        self._rows += len(numbers)
        bands = np.empty((len(rows), 3, *drafts.rivals.shape[2:]), np.float32)
        scored = numbers[rows] % self.stride == 0
        for start, stop in pairwise(sorted({0, *np.flatnonzero(scored).tolist(), len(rows)})):
            if scored[start]:
                row = int(rows[start])
                self._score(int(numbers[row]), first_row + row, known[row : row + self._horizon].T)
                self._pending[int(numbers[row])] = first_row + row, drafts[[start]]
            bands[start:stop] = self._corrected(drafts[start:stop])
        return bands

    def _score(self, number: int, row: int, truth: NDArray[np.float32]) -> None:
        made_at, draft = self._pending.get(number - self.delay, (None, None))
        self._pending = {made: each for made, each in self._pending.items() if number - self.delay < made < number}
        grid_went_on = made_at == row - self.delay
        if draft and grid_went_on and number > self.learned_until:
            _, low, high = self._corrected(draft)[0]
            truth = np.where(draft.sound[0, :, None], truth, np.nan)
            self.adaptation.learn(
                draft.rivals[0], low, high, truth, self._distance, min(1, self.stride / self._horizon)
            )

    def _corrected(self, drafts: Drafts) -> NDArray[np.float32]:
        last = drafts.rivals[:, -1:]
        # As changes from the last value, so that a forecast of no change is that value to the last digit.
        middle = last + ((drafts.rivals[:, :-1] - last) * self.adaptation.shares[:-1, :, None]).sum(1, keepdims=True)
        reach = np.maximum(drafts.reach * self.adaptation.widening(self._distance), self._least_reach)
        return np.concatenate([middle, middle - reach[:, :1], middle + reach[:, 1:]], 1)
