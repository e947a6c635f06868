"""Trains the backbone on a stream of simulated sites."""

import numpy as np
import torch
from torch import Tensor

from training.core.fit import Plan, fit, seed_everything
from training.models.graph_attention import SensorGraph
from training.tasks.forecast.backbone import EMBEDDING, Backbone
from training.tasks.forecast.loss import forecast_loss
from training.tasks.forecast.pretraining.examples import INDEX, ORIGINS, SENSORS, SimulatedExamples, site_examples

STEPS = 40_000
_BATCH_ORIGINS = 192
_STEPS_A_SITE = 8
"""A site costs as much to simulate as to learn from, so each example is drawn about four times."""
_POOL_SITES = 500
_CHECKED_SITES = 60


class SitePool:
    """The examples of the newest simulated sites, so that a batch holds many different ones."""

    def __init__(self, sites: int, rng: np.random.Generator) -> None:
        self._rng = rng
        self._sites = sites
        self._added = 0
        self._columns = [torch.empty(sites * ORIGINS, *part.shape[1:], dtype=torch.half) for part in site_examples(rng)]
        for _ in range(sites):
            self.renew_one()

    def renew_one(self) -> None:
        start = self._added % self._sites * ORIGINS
        for column, part in zip(self._columns, site_examples(self._rng), strict=True):
            column[start : start + ORIGINS] = part.clamp(-1e4, 1e4)
        self._added += 1

    def __len__(self) -> int:
        return self._sites * ORIGINS

    def at(self, origins: Tensor) -> SimulatedExamples:
        return SimulatedExamples(*(column.index_select(0, origins).float() for column in self._columns))


def pretrain(steps: int, seed: int = 0) -> Backbone:
    seed_everything(seed)
    backbone = Backbone()
    graph = SensorGraph(SENSORS, EMBEDDING, SENSORS - 1, torch.from_numpy(INDEX))
    graph.embedding.requires_grad_(False).zero_()  # a simulated sensor is never met twice
    rng = np.random.default_rng(seed)
    pool = SitePool(min(_POOL_SITES, 1 + steps // _STEPS_A_SITE), rng)
    checked = SitePool(min(_CHECKED_SITES, 1 + steps // _STEPS_A_SITE), np.random.default_rng(12345))
    taken = 0

    def loss(examples: SimulatedExamples) -> Tensor:
        features = examples.features()
        with torch.autocast("cpu"):  # bfloat16, which halves the time on a recent processor
            hidden = backbone.encode(features, graph)
        answer = backbone.decode(hidden.float(), features)
        return forecast_loss(answer, examples.change, examples.weight)

    def batch_loss() -> Tensor:
        nonlocal taken
        taken += 1
        if taken % _STEPS_A_SITE == 0:
            pool.renew_one()
        return loss(pool.at(torch.randint(len(pool), (_BATCH_ORIGINS,))))

    def checked_loss() -> float:
        parts = torch.arange(0, len(checked), 4).split(_BATCH_ORIGINS)
        return float(np.mean([float(loss(checked.at(part))) for part in parts]))

    hidden = tuple(name for name, weight in backbone.named_parameters() if min(weight.shape) >= 32 and weight.ndim == 2)
    muon = tuple(name for name in hidden if name != "out.weight")
    fit("pretraining", backbone, batch_loss, checked_loss, Plan(steps, 2e-3, 0.01, patience=20, muon=muon))
    return backbone
