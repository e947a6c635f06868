"""Which members of the expectation model inform, or move with, which."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.expectation import NAME
from edge_runtime.expectation.spec import ModelledSensor

_TRUST_IN_GUESS = 0.01


class Relations:
    """Tables are (members, k). A member's own position pads its row, with a weight or gain of 0."""

    def __init__(self, members: Sequence[ModelledSensor], arrays: Mapping[str, NDArray]) -> None:
        self.neighbours: NDArray[np.intp] = arrays[f"{NAME}.neighbours"].astype(np.intp)
        self.weights: NDArray[np.float32] = arrays[f"{NAME}.weights"]
        """The members that inform each, and how much when all are there."""
        self.peers: NDArray[np.intp] = arrays[f"{NAME}.peers"].astype(np.intp)
        self.peer_gains: NDArray[np.float32] = arrays[f"{NAME}.peer_gains"]
        """The members that move most like each, and the factor from a move of theirs to its own."""
        self.clustered = np.array([each.cluster is not None for each in members], bool)
        self._clusters = sorted({each.cluster for each in members} - {None})  # type: ignore[type-var]
        self._in_cluster = np.array([[each.cluster == name for name in self._clusters] for each in members], np.float32)
        self._in_cluster = self._in_cluster.reshape(len(members), len(self._clusters))

    def from_neighbours(self, per_member: NDArray) -> NDArray[np.float64]:
        return (self.weights * per_member[self.neighbours]).sum(axis=1)

    def consistent_moves(self, departure: NDArray, members: list[int], guess: NDArray) -> NDArray[np.float64]:
        """How far these members' baselines must move so that, at these departures, each agrees with its neighbours.

        Twins agree wherever they both stand, so there the `guess` decides.
        """
        coupling = np.eye(len(members))
        coupling -= (self.weights[members, :, None] * (self.neighbours[members, :, None] == members)).sum(axis=1)
        left = (departure - self.from_neighbours(departure))[members] - coupling @ guess
        return guess + np.linalg.solve(
            coupling.T @ coupling + _TRUST_IN_GUESS * np.eye(len(members)), coupling.T @ left
        )

    def count_in_cluster(self, marks: NDArray[np.bool_]) -> NDArray[np.float32]:
        """For (rows, members) marks, how many of each member's cluster have one; 0 for a member in none."""
        return marks.astype(np.float32) @ self._in_cluster @ self._in_cluster.T

    def least_in_cluster(self, per_member: NDArray) -> NDArray[np.float64]:
        least = per_member.copy()
        for inside in self._in_cluster.T > 0:
            least[inside] = per_member[inside].min()
        return least


def no_relations(members: int) -> dict[str, NDArray]:
    """A bundle's arrays for members that all stand alone."""
    themselves = np.arange(members)[:, None]
    nothing = np.zeros((members, 1), np.float32)
    arrays: dict[str, NDArray] = {
        "neighbours": themselves,
        "weights": nothing,
        "peers": themselves,
        "peer_gains": nothing,
    }
    return {f"{NAME}.{name}": array for name, array in arrays.items()}
