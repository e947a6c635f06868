"""Activities that were taught on the gateway, beside those that the graph was trained on."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_runtime.teaching.prototypes import Prototypes

_SHARPNESS = 20.0
"""Turns cosines into log-odds."""
_HEAD_START = 0.14
"""In cosine. A taught label has one prototype, where the history has several for each of its activities."""


class Space(NamedTuple):
    """Where examples are compared. The bundle has each field as an array."""

    columns: NDArray[np.int32]
    centre: NDArray[np.float32]
    scale: NDArray[np.float32]
    prototypes: NDArray[np.float32]
    """Of the training history."""

    def directions(self, described: NDArray[np.float32]) -> NDArray[np.float32]:
        return _unit((described[:, self.columns] - self.centre) * self.scale)


class Taught:
    """A taught label takes over where its prototype is nearer than every prototype of the training history.

    It fails where the graph's embedding cannot tell the activity from others; training on the interval mends that.
    """

    def __init__(self, trained: tuple[str, ...], space: Space) -> None:
        self.prototypes = Prototypes()
        self.labels = self._trained = trained
        self.space, self._known = space, space.prototypes
        self._columns: list[int] = []

    def refresh(self) -> None:
        """Call after each change to `prototypes`."""
        means = self.prototypes.means()
        self.labels = (*self._trained, *(label for label in means if label not in self._trained))
        self._columns = [self.labels.index(label) for label in means]
        self._known = np.vstack([self.space.prototypes, *(_unit(mean) for mean in means.values())])

    def blend(self, described: NDArray[np.float32], *shares: NDArray[np.float32]) -> list[NDArray[np.float32]]:
        """Each of `shares`, which sum to 1 over the trained labels, spread over all `labels`."""
        cosine, shipped = self.space.directions(described) @ self._known.T, len(self.space.prototypes)
        nearness = np.concatenate([cosine[:, :shipped].max(axis=1, keepdims=True), cosine[:, shipped:]], axis=1)
        nearness[:, 1:] += _HEAD_START
        weight = np.exp(_SHARPNESS * nearness)
        weight /= weight.sum(axis=1, keepdims=True)
        blended = []
        for share in shares:
            spread = np.zeros((len(share), len(self.labels)), np.float32)
            spread[:, : len(self._trained)] = weight[:, :1] * share
            spread[:, self._columns] += weight[:, 1:]
            blended.append(spread)
        return blended


def _unit(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + np.float32(1e-9))
