"""Which sensors have to do with each other, and which have moved together."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.sensors import Sensor
from edge_runtime.expectation.model import Expectation
from edge_runtime.tasks.anomaly.checks import Checks
from edge_runtime.tasks.anomaly.tuning import TUNING

_LEAST_PEERS = 2
_NEARLY_ALL = 2 / 3


def quantity_of(sensor: Sensor) -> tuple[str, str]:
    """What it measures, and in which unit. Where the site does not say, the last word of its name does."""
    last_word = re.search(r"[/_. ]([^\W\d_]+)$", sensor.name)
    return sensor.quantity or (last_word[1].lower() if last_word else ""), sensor.unit


class Links:
    """Works on the columns of `Checks`."""

    def __init__(self, checks: Checks, model: Expectation) -> None:
        column_of = {member: column for column, member in enumerate(checks.members.tolist()) if member >= 0}
        self._group = checks.group
        self._sway = {column: model.spec.members[member].sway for member, column in column_of.items()}
        self._places = [model.sensors[sensor].place for sensor in checks.sensors.tolist()]
        self._scale = np.append(model.inputs.scale, np.nan)[checks.members]
        quantities = [quantity_of(model.sensors[sensor]) for sensor in checks.sensors.tolist()]
        kinds = list(zip(checks.group.tolist(), quantities, strict=True))
        alike = defaultdict(list)
        for column in np.flatnonzero(checks.is_track).tolist():
            if quantities[column][0]:
                alike[kinds[column]].append(column)
        self.kin = [np.array(alike.get(kind, []), np.intp) for kind in kinds]
        """For each column, those that measure the same quantity in the same unit. It is among them itself."""
        self._neighbours: list[set[int]] = [set() for _ in checks.sensors]
        self._peers: list[dict[int, float]] = [{} for _ in checks.sensors]
        for member, column in column_of.items():
            relations = model.relations
            informing = relations.neighbours[member][np.abs(relations.weights[member]) >= TUNING.linked_weight]
            for other in {*informing.tolist(), *relations.peers[member].tolist()} & column_of.keys():
                self._neighbours[column].add(column_of[other])
                self._neighbours[column_of[other]].add(column)
            gains = zip(relations.peers[member].tolist(), relations.peer_gains[member].tolist(), strict=True)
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
        return list(dict.fromkeys(self._peers_moved(column, moves) + self._kin_moved(column, moves)))

    def moved_alike(self, column: int, others: NDArray, moves: NDArray) -> NDArray[np.bool_]:
        """Which of these others of its kin have moved the same way, and about as far in their unit."""
        moved = moves[others] * self._scale[others]
        own = moves[column] * self._scale[column]
        return (moved * own > TUNING.kin_alike * own**2) & (moved * own > TUNING.kin_alike * moved**2)

    def kin_lean_with(self, column: int, moves: NDArray) -> bool:
        """Whether nearly all of its kin have gone its way, if not yet far. So a shared change looks at its start."""
        others = self.kin[column][self.kin[column] != column]
        share_of_its_move = moves[others] * self._scale[others] / (moves[column] * self._scale[column] or np.nan)
        leaning = int(np.count_nonzero(share_of_its_move > TUNING.alike))
        return leaning >= max(_LEAST_PEERS, _NEARLY_ALL * len(others))

    def _kin_moved(self, column: int, moves: NDArray) -> list[int]:
        """Rooms that had little to do with each other in training still all cool when the heating fails."""
        others = self.kin[column][self.kin[column] != column]
        found = others[self.moved_alike(column, others, moves)].tolist()
        if len(found) < max(_LEAST_PEERS, len(others) / 2 + 0.5):
            return []
        return found if np.median([abs(moves[each]) / self._sway[each] for each in found]) >= TUNING.kin_sways else []

    def _peers_moved(self, column: int, moves: NDArray) -> list[int]:
        if not self._peers[column] or not abs(moves[column]) >= TUNING.shared_sways * self._sway[column]:
            return []
        like_it = {column: float(moves[column])}
        """For each sensor that was reached, the move that would match the first one's."""
        found = []
        waiting = [column]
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
