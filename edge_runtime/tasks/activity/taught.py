"""Activities that were taught on the gateway, beside those that the graph was trained on."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_runtime.teaching.prototypes import Prototypes

_INVERSE_TEMPERATURE = 20.0
"""Turns cosines into log-odds."""
_MARGIN = 0.14
"""In cosine. A taught label has one prototype, where the history has several for each of its activities."""
_WIDE_INVERSE_TEMPERATURE = 5.0
_WIDE_MARGIN = 0.5
"""An example of a trained label also tips near ties further off. Compared on the homes of docs/methods/activity.md."""


class EmbeddingSpace(NamedTuple):
    """Where examples are compared. The bundle has each field as an array."""

    columns: NDArray[np.int32]
    centre: NDArray[np.float32]
    scale: NDArray[np.float32]
    prototypes: NDArray[np.float32]
    """Of the training history."""

    def directions(self, embedding: NDArray[np.float32]) -> NDArray[np.float32]:
        return _unit((embedding[:, self.columns] - self.centre) * self.scale)


class TaughtActivities:
    """A new label takes over where its prototype is nearer than every prototype of the training history.

    There a trained label only has its odds raised, so that a nap in the armchair does not make every evening sleep.
    It fails where the graph's embedding cannot tell the activity from others; training on the interval mends that.
    """

    def __init__(self, trained: tuple[str, ...], space: EmbeddingSpace) -> None:
        self.prototypes = Prototypes()
        self.labels = self._trained = trained
        self.space = space
        self._known = space.prototypes
        self._columns: list[int] = []

    def refresh(self) -> None:
        """Call after each change to `prototypes`."""
        means = self.prototypes.means()
        self.labels = (*self._trained, *(label for label in means if label not in self._trained))
        self._columns = [self.labels.index(label) for label in means]
        self._known = np.vstack([self.space.prototypes, *(_unit(mean) for mean in means.values())])

    def blend(self, embedding: NDArray[np.float32], *shares: NDArray[np.float32]) -> list[NDArray[np.float32]]:
        """Each of `shares`, which sum to 1 over the trained labels, spread over all `labels`."""
        shipped = len(self.space.prototypes)
        trained = len(self._trained)
        cosine = self.space.directions(embedding) @ self._known.T  # (moments, shipped + taught)
        lead = cosine[:, shipped:] - cosine[:, :shipped].max(axis=1, keepdims=True)
        near = np.exp(_INVERSE_TEMPERATURE * (lead + _MARGIN))
        wide = np.exp(_WIDE_INVERSE_TEMPERATURE * (lead + _WIDE_MARGIN))
        odds = np.zeros((len(lead), len(self.labels)), np.float32)
        odds[:, self._columns] = near + wide * np.less(self._columns, trained)
        blended = []
        for share in shares:
            corrected = share * (1 + odds[:, :trained])
            spread = np.concatenate([corrected / corrected.sum(axis=1, keepdims=True), odds[:, trained:]], axis=1)
            blended.append(spread / spread.sum(axis=1, keepdims=True))
        return blended


def _unit(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + np.float32(1e-9))
