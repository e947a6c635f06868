"""Labels a history from its sensors' roles."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.history import History
from edge_runtime.data.roles import Role
from edge_runtime.times import DAY, MINUTE
from training.history.labels import Labels
from training.tasks.activity.inferred.evidence import SLOT, evidence_of
from training.tasks.activity.inferred.hmm import HomeModel
from training.tasks.activity.inferred.situations import ACTIVITIES

LONGEST = 42 * DAY
"""Only the newest days are labelled, which bounds the time that it takes."""
_LEAST_PROBABILITY = 0.5
_LASTING = ("sleeping", "eating", "relaxing", "working")
_SHORTEST = 3 * MINUTE


def infer_labels(history: History, roles: Sequence[Role], timezone: str, given: Labels | None = None) -> Labels:
    """`roles` has one for each sensor. Labels that are `given` and name one of `ACTIVITIES` steer the model."""
    history = history.between(history.end - LONGEST, history.end)
    evidence = evidence_of(history, roles, timezone)
    model = HomeModel(roles)
    known = _codes(given)[given.at(evidence.end - SLOT // 2)] if given else np.full(len(evidence.end), -1)
    allowed = (known[:, None] < 0) | (known[:, None] == model.states.activity)
    by_activity = model.fit(evidence, allowed) @ (model.states.activity[:, None] == np.arange(len(ACTIVITIES)))
    label = np.where(by_activity.max(1) >= _LEAST_PROBABILITY, by_activity.argmax(1), -1).astype(np.int32)
    label = _without_blips(label)
    firsts = np.flatnonzero(np.diff(label, prepend=-2))
    start = evidence.end[firsts] - SLOT
    end = np.append(start[1:], evidence.end[-1])
    kept = label[firsts] >= 0
    return Labels(start[kept], end[kept], label[firsts][kept], ACTIVITIES)


def _without_blips(label: NDArray[np.int32]) -> NDArray[np.int32]:
    """Nobody eats or rests for a minute. Someone who fetches a thing from the sofa is still cooking."""
    firsts = np.flatnonzero(np.diff(label, prepend=-2))
    lengths = np.diff(firsts, append=len(label))
    spells = label[firsts]
    is_blip = np.isin(spells, [ACTIVITIES.index(name) for name in _LASTING]) & (lengths * SLOT < _SHORTEST)
    before = np.roll(spells, 1)
    instead = np.where(before == np.roll(spells, -1), before, ACTIVITIES.index("other"))
    return np.where(is_blip, instead, spells).repeat(lengths).astype(np.int32)


def _codes(labels: Labels) -> NDArray[np.intp]:
    names = [name.casefold() for name in labels.names]
    return np.array([*(ACTIVITIES.index(name) if name in ACTIVITIES else -1 for name in names), -1])
