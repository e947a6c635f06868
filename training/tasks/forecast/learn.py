"""Fits a network to a site's examples."""

import numpy as np
import torch
from torch import Tensor

from training.core.fit import Plan, device, fit
from training.tasks.forecast.examples import ForecastExamples
from training.tasks.forecast.loss import forecast_loss
from training.tasks.forecast.network import Network, Units, as_column
from training.tasks.forecast.st_gat import StGat
from training.tasks.forecast.tuning import TUNING

_FARTHEST = 200
"""Moves. A wild reading must not decide which weights are kept."""


def batch_rows(nodes: int) -> int:
    return int(np.clip(round(TUNING.batch_cells / nodes), 2, 128))


def learn(
    title: str, network: Network, units: Units, taught: ForecastExamples, checked: ForecastExamples, steps: int
) -> None:
    """The examples' future is at the network's leads."""
    sensors = taught.future.shape[1]
    is_plain = isinstance(network, StGat)
    move = as_column(np.where(units.move > 0, units.move, units.scaler.scale)[:sensors]).to(device())
    importance = as_column(units.importance[:sensors]).to(device())

    def loss(examples: ForecastExamples) -> Tensor:
        described = [part.to(device()) for part in examples.described]
        scale = described[0][:, :sensors]
        change = (examples.future - examples.recent[:, :sensors, :1]).to(device())
        known = ~change.isnan()
        change = (change.nan_to_num() / move).clamp(-_FARTHEST, _FARTHEST) * move / scale
        answer = network(*described)[:, :sensors]
        if is_plain:
            return forecast_loss(answer, change, known, squared=True)
        return forecast_loss(answer, change, known * importance * scale / move)

    def batch_loss() -> Tensor:
        return loss(taught[torch.randint(len(taught), (rows,))])

    def checked_loss() -> float:
        return sum(float(loss(part)) * len(part) for part in checked.parts()) / len(checked)

    rows = TUNING.st_gat_rows if is_plain else batch_rows(len(units.move))
    pace = min(1, steps / TUNING.steps_at_full_rate)
    rate = TUNING.st_gat_rate if is_plain else pace * TUNING.learning_rate
    plan = Plan(
        steps,
        rate,
        0.01 if is_plain else TUNING.weight_decay,
        checks=min(4, 1 + steps // 100),
        averaging=1 - 1 / (1 + steps / 10),
    )
    fit(title, network.to(device()), batch_loss, checked_loss, plan)
    network.cpu()
