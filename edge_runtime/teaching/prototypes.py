"""Class averages that are taught one example at a time, with the examples behind them so that each can be undone."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edge_runtime.errors import KithError
from edge_runtime.teaching.examples import Example
from edge_runtime.times import micros


@dataclass(frozen=True)
class Episode:
    """One stretch of time that shows one label: an example, or several that overlap."""

    label: str
    sensor: str
    start: int
    end: int
    time: NDArray[np.int64]
    vectors: NDArray[np.float32]
    """A row for each `time`."""

    @cached_property
    def mean(self) -> NDArray[np.float32]:
        return self.vectors.mean(axis=0)

    def overlaps(self, other: "Episode") -> bool:
        return self.sensor == other.sensor and self.start <= other.end and other.start <= self.end


class Prototypes:
    """A label's prototype is the mean of its episodes' means, so a long example weighs no more than a short one.

    Each moment of a sensor counts once. Overlapping examples of one label join into one episode, and where labels
    differ the one taught later holds. With a `half_life` in seconds, an episode weighs half as much as one that
    ended that much later. Nothing depends on the present time, so a prototype changes only when it is taught.
    """

    def __init__(self, half_life: float | None = None) -> None:
        self._half_life = micros(half_life) if half_life else None
        self._taught: dict[str, Episode] = {}
        self._episodes: dict[str, list[Episode]] | None = {}

    def __len__(self) -> int:
        return len(self._taught)

    def add(self, example: Example, time: ArrayLike, vectors: ArrayLike) -> None:
        """`vectors` embed the example, a row for each instant of `time`. The same id again replaces the example."""
        rows = np.array(vectors, np.float32)
        if not len(rows) or not np.isfinite(rows).all():
            raise KithError("the interval holds no readings to learn from; choose one that the gateway recorded")
        self._taught.pop(example.id, None)
        self._taught[example.id] = Episode(
            example.label, example.sensor, example.start, example.end, np.array(time, np.int64), rows
        )
        self._episodes = None

    def remove(self, example_id: str) -> bool:
        """Leaves all as if the example had never been taught. False for an id that is not here."""
        if self._taught.pop(example_id, None) is None:
            return False
        self._episodes = None
        return True

    def episodes(self) -> dict[str, list[Episode]]:
        """By label, in alphabetical order."""
        if self._episodes is None:
            self._episodes = _counted_once(list(self._taught.values()))
        return self._episodes

    def weights(self, label: str) -> NDArray[np.float64]:
        """For each of the label's episodes: 1 for the newest, and less for those that have faded."""
        ends = np.array([episode.end for episode in self.episodes()[label]])
        return 0.5 ** ((ends.max() - ends) / self._half_life) if self._half_life else np.ones(len(ends))

    def means(self) -> dict[str, NDArray[np.float32]]:
        """Each label's prototype."""
        return {
            label: np.average([each.mean for each in episodes], axis=0, weights=self.weights(label)).astype(np.float32)
            for label, episodes in self.episodes().items()
        }


def _counted_once(taught: list[Episode]) -> dict[str, list[Episode]]:
    by_sensor = defaultdict(list)
    for example in taught:
        by_sensor[example.sensor].append(example)
    episodes: dict[str, list[Episode]] = defaultdict(list)
    for examples in by_sensor.values():
        for example in sorted(_without_overruled(examples), key=lambda each: (each.start, each.end)):
            same_label = episodes[example.label]
            if same_label and same_label[-1].overlaps(example):
                example = _joined(same_label.pop(), example)
            same_label.append(example)
    return dict(sorted(episodes.items()))


def _without_overruled(examples: list[Episode]) -> list[Episode]:
    """One sensor's examples, less the rows that a later example gives another label."""
    starts, ends = np.array([(each.start, each.end) for each in examples]).T
    kept = []
    for position, example in enumerate(examples):
        keep = np.ones(len(example.time), bool)
        for other in np.flatnonzero((starts <= example.end) & (ends >= example.start)):
            if other > position and examples[other].label != example.label:
                keep &= (example.time < starts[other]) | (example.time > ends[other])
        if keep.all():
            kept.append(example)
        elif keep.any():
            rows = example.time[keep], example.vectors[keep]
            kept.append(Episode(example.label, example.sensor, example.start, example.end, *rows))
    return kept


def _joined(first: Episode, second: Episode) -> Episode:
    new = ~np.isin(second.time, first.time)
    time = np.concatenate([first.time, second.time[new]])
    vectors = np.concatenate([first.vectors, second.vectors[new]])
    return Episode(first.label, first.sensor, first.start, max(first.end, second.end), time, vectors)
