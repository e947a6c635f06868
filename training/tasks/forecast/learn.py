"""Fits the networks to examples."""

from collections.abc import Iterable, Sequence
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from edge_runtime.data.sensors import Sensor
from training.core.fit import Plan, device, fit
from training.tasks.forecast.evaluate import COVERAGE
from training.tasks.forecast.examples import Examples
from training.tasks.forecast.forecaster import Ensemble, Network, Units
from training.tasks.forecast.plan import alike, mean_known
from training.tasks.forecast.st_gat import StGat

_BATCH_CELLS, _BATCH_ROWS = 1024, 56
_PLAIN_ROWS = 32
_CHECKED_CELLS = 35_000
_MOST_STEPS, _FEWEST_STEPS, _PASSES = 1400, 150, 8
MANY_SENSORS = 100
"""More give one network so much to learn from that longer training gains more than a third network, at less cost."""
_FARTHEST = 200
"""Moves. A wild reading must not decide which weights are kept."""


def units_of(value: NDArray[np.float32], sensors: Sequence[Sensor], horizon: int) -> tuple[Units, NDArray[np.float64]]:
    """Also each sensor's weight in the loss, by which a degree counts about the same in every thermometer."""
    centre, span = mean_known(value), max(1, horizon // 2)
    size = mean_known(np.abs(value))
    least = np.where(size > 0, (1e-6 * size).clip(1e-30, 1e-9), 1e-9)  # all of a vacuum gauge's range may be below 1e-9
    floor = np.maximum(1e-6 * np.abs(centre), least)
    spread = np.sqrt(mean_known(np.square(value - centre))).clip(floor)
    move = np.maximum(mean_known(np.abs(value[span:] - value[:-span])), np.maximum(1e-3 * spread, floor))
    weight = np.ones(len(move))
    for members in alike(sensors).values():
        weight[members] = np.sqrt(move[members] / move[members].mean()).clip(1 / 3, 3)
    drift = np.std([mean_known(stretch - centre) for stretch in np.array_split(value, 4)], 0) / spread
    return Units(centre, spread, move / weight, drift), weight


def learn(
    ensemble: Ensemble, weight: NDArray, training: Iterable[Examples], held_out: Examples, steps: int | None
) -> None:
    """`training` is taken a part at a time, so that only one part's raw inputs are in memory."""
    taught, checked = _prepared(ensemble, training), _prepared(ensemble, [held_out])
    checked = [part[:: 1 + len(part) * len(ensemble.move) // _CHECKED_CELLS] for part in checked]
    by_sensor = torch.tensor(weight[: held_out.future.shape[1], None], dtype=torch.float32, device=device())
    for number, network in enumerate(ensemble.members, 1):
        title = "forecast" if len(ensemble.members) == 1 else f"forecast {number} of {len(ensemble.members)}"
        _fit(title, cast(Network, network.to(device())), by_sensor, taught, checked, steps)
    ensemble.cpu()


def _fit(
    title: str, network: Network, weight: Tensor, taught: list[Tensor], checked: list[Tensor], steps: int | None
) -> None:
    nodes, sensors, is_plain = len(network.move), len(weight), isinstance(network, StGat)
    rows = _PLAIN_ROWS if is_plain else max(2, min(_BATCH_ROWS, round(_BATCH_CELLS / nodes)))
    in_spreads = (network.move / network.spread)[:sensors]

    def loss(data: list[Tensor], picked: Tensor | slice) -> Tensor:
        *described, target, known = (part[picked].to(weight.device) for part in data)
        change, below, above = (part[:, :sensors] for part in network(*described))
        error = target - change
        miss = error.detach()
        interval = (1 - COVERAGE) / 2 * (below + above) + (miss - above).relu() + (-miss - below).relu()
        size = (error * in_spreads).square() if is_plain else error.abs() * weight
        return ((size + 0.3 * interval * weight) * known).mean()

    def held_out_loss() -> float:
        parts = [slice(start, start + 4 * rows) for start in range(0, len(checked[0]), 4 * rows)]
        return sum(float(loss(checked, part)) * len(checked[0][part]) for part in parts) / len(checked[0])

    if steps is None:
        needed = _MOST_STEPS * (1 - 0.15 * rows / _BATCH_ROWS)  # a batch of more rows has a surer gradient
        needed *= 1.5 if nodes > MANY_SENSORS else 1
        affordable = needed * min(1, 1.5 * _BATCH_CELLS / (rows * nodes))
        steps = _MOST_STEPS if is_plain else max(_FEWEST_STEPS, int(min(affordable, _PASSES * len(taught[0]) / rows)))
    plan = Plan(steps, 4e-3, 0.01 if is_plain else 0.3, checks=min(5, 1 + steps // 50), averaging=0.99)
    fit(title, network, lambda: loss(taught, torch.randint(len(taught[0]), (rows,))), held_out_loss, plan)


def _prepared(network: Network, parts: Iterable[Examples]) -> list[Tensor]:
    """What `describe` gives, then the change to come in moves, and where that is known."""
    pieces = []
    for examples in parts:
        rows, sensors = max(1, 8192 // len(network.move)), examples.future.shape[1]
        batches = (torch.from_numpy(each).split(rows) for each in (examples.inputs, examples.future))
        for inputs, future in zip(*batches, strict=True):
            target = ((future - inputs[:, :sensors, :1]) / network.move[:sensors]).clamp(-_FARTHEST, _FARTHEST)
            described = (part.clone() for part in network.describe(inputs))  # a view would keep all of `inputs`
            pieces.append((*described, target.nan_to_num(), ~target.isnan()))
    return [torch.cat(column) for column in zip(*pieces, strict=True)]
