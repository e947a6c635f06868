"""Fits the network to a pool, and sets what turns its logits into scores and chances."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from edge_runtime.tasks.activity.taught import Space
from training.core.fit import Plan, device, fit
from training.tasks.activity.graph import ActivityGraph
from training.tasks.activity.network import HIDDEN, ActivityNetwork
from training.tasks.activity.pool import Pool

_MIXING = 0.5
_RARE, _LEVELLING = 0.012, 0.15
_CHECKED_ROWS, _ROWS_AT_ONCE = 4000, 512
_PROTOTYPES = 32


@dataclass(frozen=True)
class Lesson:
    """A pool, and how likely each of its rows is to be drawn."""

    pool: Pool
    weight: NDArray[np.float64]

    def draw(self, count: int) -> Tensor:
        total = torch.from_numpy(np.cumsum(self.weight))
        return torch.searchsorted(total, torch.rand(count, dtype=total.dtype) * total[-1], right=True)

    def shares(self, labels: int) -> NDArray[np.float64]:
        return np.bincount(self.pool.label, self.weight, labels) / self.weight.sum()


def learn(title: str, network: ActivityNetwork, lesson: Lesson, check: Lesson, plan: Plan, batch: int) -> None:
    pool, where = lesson.pool, device()
    batches, checked = iter(lesson.draw(plan.steps * batch).split(batch)), check.draw(_checked_rows(plan))
    network.to(where)

    def batch_loss() -> Tensor:
        rows = next(batches)
        inputs, label = [each.to(where) for each in pool.rows(rows)], pool.label[rows].to(where)
        if not network.regularised:
            return functional.cross_entropy(network(*inputs)[0], label)
        # Mixup: weeks of labels hold few occasions of each activity, and unmixed they are learned by heart.
        share = _MIXING * torch.rand(batch, device=where)
        logits, _ = network(*(x.lerp(x.roll(1, 0), share.view(-1, *[1] * (x.dim() - 1))) for x in inputs))
        target = functional.one_hot(label, logits.shape[1]).float()
        return functional.cross_entropy(logits, target.lerp(target.roll(1, 0), share[:, None]))

    fit(title, network, batch_loss, lambda: _loss(_outputs(network, pool, checked)[0], pool.label[checked]), plan)
    network.cpu()


def set_priors(graph: ActivityGraph, lesson: Lesson, prior: NDArray[np.float64], balance: float) -> None:
    """Training saw the activities in other shares than the home has them; this undoes that."""
    seen = lesson.shares(len(prior))
    log_prior, log_seen = np.log(prior), np.log(np.where(seen > 0, seen, 1e9))  # never seen is never said
    # F1 gains from saying a rare activity sooner than its chance alone would, and most for the very rarest.
    head_start = np.log1p(_RARE / prior) - _LEVELLING * log_prior
    graph.score_shift.copy_(torch.from_numpy(log_prior - log_seen + balance * head_start))
    graph.chance_shift.copy_(torch.from_numpy(log_prior - log_seen))


def calibrate(graph: ActivityGraph, held_out: Lesson) -> None:
    """Temperature scaling: the sharpness under which the held-out labels are likeliest."""
    rows = held_out.draw(_CHECKED_ROWS)
    rows = rows[graph.chance_shift[held_out.pool.label[rows]] > -15]
    if len(rows):
        logits, label = _outputs(graph.network, held_out.pool, rows)[0], held_out.pool.label[rows]
        tried = np.geomspace(0.5, 2.5, 25).tolist()
        graph.sharpness.fill_(min(tried, key=lambda each: _loss(logits * each + graph.chance_shift, label)))


def place_prototypes(graph: ActivityGraph, lesson: Lesson) -> Space:
    """Centres the embedding, and finds the directions in which the training history lies: spherical k-means."""
    rows, columns = lesson.draw(_CHECKED_ROWS), graph.telling()
    hidden, sums = _outputs(graph.network, lesson.pool, rows)[1], graph.sums_of(lesson.pool.rows(rows)[0])
    points = torch.cat([hidden, sums], 1)[:, columns]
    centre, scale = points.mean(0), torch.ones(len(columns))
    for part in (slice(HIDDEN), slice(HIDDEN, None)):  # the two count equally
        scale[part] = 1 / (points - centre)[:, part].norm(dim=1).mean().clamp(min=1e-6)
    points = functional.normalize((points - centre) * scale)
    centres = points[:_PROTOTYPES]
    for _ in range(10):
        nearest = (points @ centres.T).argmax(1)
        centres = functional.normalize(torch.zeros_like(centres).index_add(0, nearest, points))
    return Space(np.array(columns, np.int32), centre.numpy(), scale.numpy(), centres.numpy())


def _checked_rows(plan: Plan) -> int:
    return min(_CHECKED_ROWS, 8 * plan.steps)


def _loss(logits: Tensor, label: Tensor) -> float:
    return functional.cross_entropy(logits, label).item()


@torch.no_grad()
def _outputs(network: ActivityNetwork, pool: Pool, rows: Tensor) -> list[Tensor]:
    where = network.centre.device
    parts = [network(*(each.to(where) for each in pool.rows(some))) for some in rows.split(_ROWS_AT_ONCE)]
    return [torch.cat(column).cpu() for column in zip(*parts, strict=True)]
