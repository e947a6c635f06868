"""Which sensors have to do with each other, and which have moved together."""

from collections.abc import Sequence

from numpy.typing import NDArray

from edge_runtime.expectation.model import Expectation
from edge_runtime.tasks.anomaly.checks import Checks
from edge_runtime.tasks.anomaly.tuning import TUNING

_LEAST_PEERS = 2


class Links:
    """Works on the columns of `Checks`."""

    def __init__(self, checks: Checks, model: Expectation) -> None:
        column_of = {member: column for column, member in enumerate(checks.members.tolist()) if member >= 0}
        self._group = checks.group
        self._sway = {column: model.spec.members[member].sway for member, column in column_of.items()}
        self._places = [model.sensors[sensor].place for sensor in checks.sensors.tolist()]
        self._neighbours: list[set[int]] = [set() for _ in checks.sensors]
        self._peers: list[dict[int, float]] = [{} for _ in checks.sensors]
        for member, column in column_of.items():
            for other in {
                *model.relations.neighbours[member].tolist(),
                *model.relations.peers[member].tolist(),
            } & column_of.keys():
                self._neighbours[column].add(column_of[other])
                self._neighbours[column_of[other]].add(column)
            gains = zip(
                model.relations.peers[member].tolist(), model.relations.peer_gains[member].tolist(), strict=True
            )
            self._peers[column] = {column_of[peer]: gain for peer, gain in gains if gain and peer in column_of}

    def between(self, columns: Sequence[int], others: Sequence[int]) -> bool:
        """Whether any of the one are neighbours of any of the others, or in the same place."""
        places = {self._places[column] for column in columns} - {""}
        same_place = any(self._places[other] in places for other in others)
        return same_place or any(not self._neighbours[column].isdisjoint(others) for column in columns)

    def moved_with(self, column: int, moves: NDArray) -> list[int]:
        """The sensors that have made the same move as this one, if most of its peers have. The world has then changed.

        `moves` has each sensor's, in standard units.
        """
        if not self._peers[column] or not abs(moves[column]) >= TUNING.shared_sways * self._sway[column]:
            return []
        like_it = {column: float(moves[column])}
        """For each sensor that was reached, the move that would match the first one's."""
        found, waiting = [], [column]
        while waiting:
            leader = waiting.pop(0)
            for peer, gain in self._peers[leader].items():
                if peer not in like_it and self._group[peer] == self._group[column]:
                    like_it[peer] = like_it[leader] / gain
                    if moves[peer] / like_it[peer] >= TUNING.alike:
                        found.append(peer)
                        waiting.append(peer)
            if leader == column and len(found) < max(_LEAST_PEERS, len(self._peers[column]) / 2 + 0.5):
                return []
        return found
