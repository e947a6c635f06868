"""The kinds of fault that a gateway knows, shipped and taught, and which of them a window is nearest to."""

from collections.abc import Container

import numpy as np
from numpy.typing import NDArray

from edge_runtime.errors import KithError
from edge_runtime.tasks.faults.spec import BUILT_IN, Spec
from edge_runtime.tasks.faults.tuning import TUNING
from edge_runtime.teaching.examples import NORMAL, UNKNOWN, Example
from edge_runtime.teaching.prototypes import Prototypes

MAX_TAUGHT_KINDS = 100
STUCK = BUILT_IN.index("stuck")


def squared_distances(embedded: NDArray, centres: NDArray) -> NDArray:
    return (embedded**2).sum(-1, keepdims=True) - 2 * embedded @ centres.T + (centres**2).sum(-1)


class Kinds:
    """A prototype for each kind. It fails to tell apart two kinds that the encoder embeds alike."""

    def __init__(self, spec: Spec, names: list[str], shipped: NDArray, healthy: NDArray) -> None:
        self._spec = spec
        self._column = {name: column for column, name in enumerate(names)}
        self._shipped = shipped.astype(float)
        self._healthy = healthy
        self._margin = np.array([each.margin for each in spec.watched])
        self.taught = Prototypes(spec.half_life)
        """Each vector is an embedding, and then the sensor's residual."""
        self._new_kinds: dict[str, str] = {}
        """The label of each example that is of no built-in kind."""
        self._settled = False

    @property
    def labels(self) -> list[str]:
        return [*BUILT_IN, *sorted(set(self._new_kinds.values())), UNKNOWN]

    def learn(self, example: Example, time: NDArray, embedded: NDArray, residual: NDArray) -> None:
        if example.label == UNKNOWN:
            raise KithError(f"{UNKNOWN!r} is the answer for what has no name yet; give this fault a name")
        if example.label not in self.labels and len(self.labels) > len(BUILT_IN) + MAX_TAUGHT_KINDS:
            raise KithError(f"a gateway can be taught {MAX_TAUGHT_KINDS} kinds of fault; undo one that is not needed")
        self.taught.add(example, time, np.column_stack([embedded, np.nan_to_num(residual)]))
        if example.label not in BUILT_IN:
            self._new_kinds[example.id] = example.label
        self._settled = False

    def forget(self, example_id: str) -> None:
        if self.taught.remove(example_id):
            self._new_kinds.pop(example_id, None)
            self._settled = False

    def oddness(self, embedded: NDArray) -> NDArray:
        """The log odds against `normal`, by the shipped kinds alone and with no margin."""
        distance = squared_distances(embedded, self._shipped[:STUCK])
        return distance[..., 0] - distance[..., 1:].min(-1, initial=self._spec.reach)

    def judge(
        self, embedded: NDArray, frozen: NDArray[np.bool_], familiar: NDArray
    ) -> tuple[NDArray[np.intp], NDArray]:
        """(steps, watched, dimensions) to positions in `labels`, and each winner's lead in probability."""
        if not self._settled:
            self._settle()
        odds = np.full((*frozen.shape, len(self._centres) + 1), -self._spec.reach)
        odds[..., :-1] = self._bonus.clip(max=0) - squared_distances(embedded, self._centres)
        odds[..., STUCK] = np.where(frozen, odds[..., STUCK], -np.inf)
        odds[..., 0] += self._margin + TUNING.caution * (1 - familiar)
        for column, excused in self._excused.items():
            nearest = squared_distances(embedded[:, column], excused).min(-1)
            odds[:, column, 0] = np.maximum(odds[:, column, 0], self._spec.scatter / 2 + TUNING.preference - nearest)
        # A bonus helps to name a fault, never to find one.
        odds[..., :-1] += self._bonus.clip(min=0) * (odds.argmax(-1) > 0)[..., None]
        chance = np.exp(odds - odds.max(-1, keepdims=True))
        chance.sort(-1)
        return odds.argmax(-1), (chance[..., -1] - chance[..., -2]) / chance.sum(-1)

    def _settle(self) -> None:
        """Works out the prototypes again, after a lesson or an undo."""
        means = {label: mean[:-1] for label, mean in self.taught.means().items() if label != NORMAL}
        labels = self.labels[:-1]
        self._settled = True
        self.offsets = {"bias": "bias", "drift": "drift"}
        """The labels that leave a lasting offset, each with the shipped kind that it is like."""
        self._centres = np.resize(self._shipped, (len(labels), self._shipped.shape[1]))
        # A kind stays out of reach if later examples have overruled all of its own.
        self._bonus = np.array([0 if label in BUILT_IN else -np.inf for label in labels])
        for label, mean in means.items():
            row = labels.index(label)
            weight = self.taught.weights(label).sum()
            if label in BUILT_IN:
                self._centres[row] += (mean - self._centres[row]) * weight / (weight + self._spec.shipped_weight)
            else:
                # A mean of few episodes is off by this much, on average, so its own windows would seem too far.
                self._centres[row], self._bonus[row] = mean, self._spec.scatter / weight + TUNING.preference
                self._relate(label, row, means)
            if overreach := self._overreach(row):
                self._bonus[row] = -overreach
        self._settle_normal()

    def _relate(self, label: str, row: int, taught: Container[str]) -> None:
        """A new name for what a shipped kind would claim takes that kind over, unless the user teaches both."""
        distance = squared_distances(self._centres[row], self._shipped)
        like = BUILT_IN[distance.argmin()]
        if like != NORMAL and distance.min() < self._spec.reach:
            self._bonus[row] += distance.min() * (like not in taught)
            if like in self.offsets:
                self.offsets[label] = like

    def _overreach(self, row: int) -> float:
        """By how much a taught prototype must be held back, so that a poor example cannot flag healthy sensors."""
        healthy = self._healthy.astype(float)
        distance = squared_distances(healthy, self._centres[[0, row]])
        lead = distance[:, 0] - distance[:, 1] - self._margin.min()
        lead[self.oddness(healthy) > self._margin.min()] = -1  # those were flagged before the lesson too
        return max(0.0, float(np.quantile(lead, 1 - TUNING.healthy_share)))

    def _settle_normal(self) -> None:
        """What was taught as normal is excused on that sensor. Averaged into all of `normal`, it would vanish."""
        self._excused: dict[int, NDArray] = {}
        self.vouched: dict[int, list[int]] = {}
        """Per sensor, the instants at which the user says that it was right."""
        self.accepted = np.zeros((2, len(self._margin)))
        """The lowest and highest residual that was taught as normal, per sensor."""
        for episode in self.taught.episodes().get(NORMAL, ()):
            column = self._column[episode.sensor]
            embedded = episode.vectors[:, :-1].astype(float)
            self.vouched.setdefault(column, []).append(episode.end)
            odd = embedded[self.oddness(embedded) > self._margin[column]]
            if len(odd):
                self._excused[column] = np.concatenate([self._excused.get(column, odd[:0]), odd])
            residuals = [*self.accepted[:, column], *np.quantile(episode.vectors[:, -1], [0.1, 0.9])]
            self.accepted[:, column] = min(residuals), max(residuals)
