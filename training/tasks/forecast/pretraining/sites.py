"""Simulated sites: families of sensors that answer to shared drivers, each in its own way."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from training.tasks.forecast.pretraining.drivers import Drivers, Series, lagging, standardised


def simulate_site(draw: Drivers, sensors: int) -> NDArray[np.float32]:
    """(steps, sensors)"""
    rng = draw.rng
    shared = [draw.any() for _ in range(rng.integers(3))]
    shared.append(draw.between(0.5, 3) * draw.levelled(draw.wandering()))
    for daily, probability in ((draw.sunshine, 0.35), (draw.routine, 0.55), (draw.timers, 0.25)):
        if draw.chance(probability):
            shared.append(draw.between(0.3, 5) * draw.levelled(daily()))

    columns = []
    for members in np.bincount(rng.integers(rng.choice([1, 1, 2, 3, 6]), size=sensors)):
        family = _Family(draw, shared)
        columns += [family.member() for _ in range(members)]
    site = np.stack(columns, 1, dtype=np.float32)
    for stuck in rng.integers(draw.steps, size=rng.choice([0, 0, 0, 0, 0, 0, 1, 2])):  # a logger that hangs
        site[stuck : stuck + int(draw.between(10, 60) * draw.slot)] = site[stuck]
    return site


class _Family:
    """Sensors of one sort, such as the thermometers of a house. Sizes are in typical changes."""

    def __init__(self, draw: Drivers, shared: list[Series]) -> None:
        rng = draw.rng
        self.draw = draw
        self.shared = shared
        loadings = np.array([draw.typical_change(driver) for driver in shared]) * rng.lognormal(0, 0.6, len(shared))
        loadings *= rng.choice([1, 1, 1, 1, 1, -1, 0], len(shared))
        self.loadings = loadings / (np.linalg.norm(loadings) + 1e-9)
        self.is_sluggish = draw.chance(0.3)
        """Like air and walls, where nothing is sudden and little is noisy."""
        self.inertia = [draw.between(0.5, 30) * draw.slot * (self.is_sluggish or draw.chance(0.2)) for _ in shared]
        self.variety = draw.between(0.1, 1)
        self.dead_time = draw.between(1, 6) * draw.slot * draw.chance(0.3)

        own_kinds = [draw.routine, draw.events, draw.timers, draw.any]
        kinds = [draw.wandering, *(own_kinds[n] for n in rng.integers(len(own_kinds), size=rng.integers(3)))]
        self.own = [(kind, draw.between(0.08, 1)) for kind in kinds]
        if draw.chance(0.15):  # machines, which mostly follow their own controls
            controls = [draw.cycles, draw.cycles, draw.cycles, draw.regimes, draw.events][rng.integers(5)]
            self.own.append((controls, draw.between(2, 40)))
        self.flutter = draw.between(0.03, 0.8) * (not self.is_sluggish and draw.chance(0.55))
        self.flutter_steps = draw.between(0.3, 6) * draw.slot
        self.common_flutter = self._flutter() * rng.choice([0, 0.5, 1.5])

        self.response = rng.choice(5, p=[0.52, 0.18, 0.1, 0.1, 0.1])
        self.bend = rng.uniform(0.3, 1.1)
        self.noise = draw.between(0.005, 0.08 if self.is_sluggish else 0.5)
        self.quantum = draw.between(0.01, 0.7) * draw.chance(0.4)
        self.sign = rng.choice([1, -1], p=[0.8, 0.2])
        has_offset = self.response == 0 or draw.chance(0.2)
        self.offset = draw.between(1, 100) * rng.choice([1, -1], p=[0.9, 0.1]) * has_offset

    def member(self) -> Series:
        draw = self.draw
        cause = self._shared_part() + self._own_part()
        truth = self._responding(standardised(cause))
        truth /= draw.typical_change(truth)
        if self.response == 0 and draw.chance(0.1):
            truth += draw.breakdowns()
        series = self._measured(truth)
        return self.sign * series + self.offset * series.std() if self.offset else series

    def _shared_part(self) -> Series:
        draw = self.draw
        series = np.zeros(draw.steps)
        for driver, loading, steps in zip(self.shared, self.loadings, self.inertia, strict=True):
            if loading:
                felt = draw.levelled(lagging(driver, steps * draw.rng.lognormal(0, self.variety)))
                series += loading * draw.rng.lognormal(0, 0.7 * self.variety) * felt
        delay = int(self.dead_time * draw.rng.random())
        return np.concatenate([np.full(delay, series[0]), series[: draw.steps - delay]])

    def _own_part(self) -> Series:
        draw = self.draw
        series = np.zeros(draw.steps)
        for kind, size in self.own:
            felt = lagging(kind(), draw.between(0.3, 10) * draw.slot) if self.is_sluggish else kind()
            series += size * draw.rng.lognormal(0, 0.5) * draw.levelled(felt)
        if self.flutter:
            series += self.flutter * (self._flutter() + self.common_flutter) / 1.5
        return series

    def _flutter(self) -> Series:
        return standardised(lagging(self.draw.shocks(), self.flutter_steps))

    def _responding(self, cause: Series) -> Series:
        """Straight, exponential like dust, resting on zero like power, saturating, or rising gently from a floor."""
        bend = self.bend
        responses = (
            lambda: cause,
            lambda: np.exp(bend * cause.clip(max=4)),
            lambda: (cause + 3 * (bend - 0.6)).clip(0),
            lambda: expit(3 * bend * cause + 2 * bend - 1.8).clip(0.1, 0.9) - 0.1,
            lambda: np.logaddexp(0, 3 * bend * cause) + 0.1,
        )
        series = responses[self.response]()
        return series / (series.std() + 1e-9)

    def _measured(self, truth: Series) -> Series:
        """With an instrument's noise, glitches, repeats and rounding."""
        draw = self.draw
        rng = draw.rng
        error = draw.shocks() if draw.chance(0.4) else rng.standard_normal(draw.steps)
        error *= self.noise * rng.lognormal(0, 0.3)
        series = truth + error if truth.min() < 0 else np.abs(truth + error * np.sqrt(truth / (truth.mean() + 1e-9)))
        series = np.where(truth == truth.max(), truth, series)  # what saturates is still
        if draw.chance(0.12):
            glitch = np.flatnonzero(rng.random(draw.steps) < draw.between(0.0005, 0.02))
            series[glitch] += draw.between(0.5, 20) * rng.lognormal(0, 0.7, len(glitch)) * rng.choice([1, 1, -1])
        if draw.chance(0.05):
            repeats = rng.integers(2, 7)
            series = series[np.arange(draw.steps) // repeats * repeats]
        if draw.chance(0.05):
            stuck = rng.integers(draw.steps)
            series[stuck : stuck + int(draw.between(10, 100) * draw.slot)] = series[stuck]
        return np.rint(series / self.quantum) * self.quantum if self.quantum else series
