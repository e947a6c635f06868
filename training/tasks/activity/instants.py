"""The labelled instants that a network is trained on, and how much each weighs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_runtime.times import HOUR
from training.core.job import NotEnoughData
from training.history.labels import Labels
from training.tasks.activity.given_labels import renamed
from training.tasks.activity.tuning import TUNING

MAX_LABELS = 200
LONGEST_SILENCE = 30 * HOUR
"""Later minutes are neither trained on nor scored: they all look alike, and one outage would outweigh the rest."""
_LEAST_INSTANTS = 50
_MAX_TICKS = 200_000


@dataclass(frozen=True)
class Instants:
    """Every labelled event, and labelled ticks of silence, in time order."""

    time: NDArray[np.int64]
    label: NDArray[np.int32]
    weight: NDArray[np.float64]
    names: tuple[str, ...]

    @property
    def prior(self) -> NDArray[np.float64]:
        return np.bincount(self.label, self.weight, len(self.names)) / self.weight.sum()

    def levelled(self) -> NDArray[np.float64]:
        """Weights that favour short spells over long ones, and rare activities over common ones."""
        spell = np.cumsum(np.diff(self.label, prepend=-1) != 0)
        weight = self.weight * np.bincount(spell, self.weight)[spell] ** -TUNING.spell_levelling
        return weight * (np.sqrt(self.prior) / np.bincount(self.label, weight))[self.label]


def labelled_instants(
    events: NDArray[np.int64],
    unheard: Labels,
    end: int,
    labels: Labels,
    tick: int,
    silence_share: float,
    stride: int = 1,
) -> Instants:
    """`events` are times, of which every `stride`-th is used. Silence counts up to the instant `end`."""
    heard = events[::stride][labels.at(events[::stride]) >= 0]
    ticks = _labelled_silence(events, end, labels, tick) if tick else heard[:0]
    ticks = ticks[unheard.at(ticks) < 0]
    tick_weight = min(1.0, silence_share / (1 - silence_share) * max(len(heard), 1) / max(len(ticks), 1))
    time = np.concatenate([heard, ticks])
    weight = np.concatenate([np.ones(len(heard)), np.full(len(ticks), tick_weight)])
    order = np.argsort(time, kind="stable")
    given = labels.at(time[order])
    names = tuple(sorted(labels.names[code] for code in np.unique(given)))
    if len(names) < 2 or len(time) < _LEAST_INSTANTS:
        raise NotEnoughData(
            f"it needs two activities and {_LEAST_INSTANTS} labelled events, and has {len(names)} and {len(time)}; "
            "check that the labels cover the history's time, in the same time zone"
        )
    if len(names) > MAX_LABELS:
        raise NotEnoughData(f"the labels name {len(names)} activities; group them into {MAX_LABELS} at most")
    return Instants(time[order], renamed(labels, names)[given], weight[order], names)


def silence_at(events: NDArray[np.int64], instants: NDArray[np.int64]) -> NDArray[np.int64]:
    """The time since the last of `events`, or 0 before the first."""
    return (instants - events[np.maximum(events.searchsorted(instants, side="right") - 1, 0)]).clip(0)


def labelled_grid(labels: Labels, start: int, end: int, step: int, most: int) -> NDArray[np.int64]:
    """An instant for each `step` of the labelled time from `start` to `end`; fewer, if that is over `most`."""
    first = labels.start.clip(start, end)
    total = np.concatenate([[0], np.cumsum(labels.end.clip(start, end) - first)])
    along = np.arange(0, total[-1], max(step, total[-1] // most))
    interval = total.searchsorted(along, side="right") - 1
    return first[interval] + along - total[interval]


def _labelled_silence(events: NDArray[np.int64], end: int, labels: Labels, tick: int) -> NDArray[np.int64]:
    if not len(events):
        return events
    grid = labelled_grid(labels, int(events[0]), end, tick, _MAX_TICKS)
    quiet = silence_at(events, grid)
    return grid[(quiet >= tick) & (quiet <= LONGEST_SILENCE)]
