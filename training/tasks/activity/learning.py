"""Fits the network to a pool, and sets what turns its logits into scores and probabilities."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from edge_runtime.tasks.activity.taught import EmbeddingSpace
from training.core.fit import Plan, device, fit
from training.tasks.activity.graph import ActivityGraph
from training.tasks.activity.network import ActivityNetwork
from training.tasks.activity.pool import Pool, Sampler
from training.tasks.activity.tuning import TUNING

_CHECKED_ROWS = 4000
_ROWS_AT_ONCE = 512
_NEVER_SEEN = 1e9
"""In place of a share of 0 in training, so that the activity is never said."""
_K_MEANS_ROUNDS = 10


def learn(title: str, network: ActivityNetwork, training: Sampler, check: Sampler, plan: Plan, batch: int) -> None:
    pool = training.pool
    where = device()
    batches = iter(training.draw(plan.steps * batch).split(batch))
    checked = check.draw(min(_CHECKED_ROWS, 8 * plan.steps))
    network.to(where)

    def batch_loss() -> Tensor:
        rows = next(batches)
        inputs = [each.to(where) for each in pool.rows(rows)]
        label = pool.label[rows].to(where)
        if not network.regularised:
            return functional.cross_entropy(network(*inputs)[0], label)
        # Mixup: weeks of labels hold few occasions of each activity, and unmixed they are learned by heart.
        share = TUNING.mixup * torch.rand(batch, device=where)
        logits, _ = network(*(x.lerp(x.roll(1, 0), share.view(-1, *[1] * (x.dim() - 1))) for x in inputs))
        target = functional.one_hot(label, logits.shape[1]).float()
        return functional.cross_entropy(logits, target.lerp(target.roll(1, 0), share[:, None]))

    fit(title, network, batch_loss, lambda: _loss(_outputs(network, pool, checked)[0], pool.label[checked]), plan)
    network.cpu()


def set_priors(graph: ActivityGraph, training: Sampler, prior: NDArray[np.float64], balance: float) -> None:
    """Training saw the activities in other shares than the home has them; this undoes that."""
    seen = training.shares(len(prior))
    shift = np.log(prior) - np.log(np.where(seen > 0, seen, _NEVER_SEEN))
    favour = np.log1p(TUNING.rare_share / prior) - TUNING.prior_levelling * np.log(prior)
    graph.score_shift.copy_(torch.from_numpy(shift + balance * favour))
    graph.prior_shift.copy_(torch.from_numpy(shift))


def calibrate(graph: ActivityGraph, held_out: Sampler, training: Sampler) -> None:
    """Temperature scaling: the temperature under which the held-out labels are likeliest."""
    rows = held_out.draw(_CHECKED_ROWS)
    was_seen = torch.from_numpy(training.shares(len(graph.prior_shift)) > 0)
    rows = rows[was_seen[held_out.pool.label[rows]]]
    if len(rows):
        logits, _ = _outputs(graph.network, held_out.pool, rows)
        label = held_out.pool.label[rows]
        tried = np.geomspace(0.5, 2.5, 25).tolist()
        graph.inverse_temperature.fill_(min(tried, key=lambda each: _loss(logits * each + graph.prior_shift, label)))


def place_prototypes(graph: ActivityGraph, training: Sampler) -> EmbeddingSpace:
    """Centres the embedding, and finds the directions in which the training history lies: spherical k-means."""
    rows = training.draw(_CHECKED_ROWS)
    columns = graph.compared_columns()
    _, hidden = _outputs(graph.network, training.pool, rows)
    points = torch.cat([hidden, training.pool.rows(rows)[0]], 1)[:, columns]
    centre = points.mean(0)
    scale = torch.ones(len(columns))
    for part in (slice(hidden.shape[1]), slice(hidden.shape[1], None)):  # the two count equally
        scale[part] = 1 / (points - centre)[:, part].norm(dim=1).mean().clamp(min=1e-6)
    points = functional.normalize((points - centre) * scale)
    centres = points[: TUNING.prototypes]
    for _ in range(_K_MEANS_ROUNDS):
        nearest = (points @ centres.T).argmax(1)
        centres = functional.normalize(torch.zeros_like(centres).index_add(0, nearest, points))
    return EmbeddingSpace(np.array(columns, np.int32), centre.numpy(), scale.numpy(), centres.numpy())


def _loss(logits: Tensor, label: Tensor) -> float:
    return functional.cross_entropy(logits, label).item()


@torch.no_grad()
def _outputs(network: ActivityNetwork, pool: Pool, rows: Tensor) -> list[Tensor]:
    where = network.head.weight.device
    parts = [network(*(each.to(where) for each in pool.rows(some))) for some in rows.split(_ROWS_AT_ONCE)]
    return [torch.cat(column).cpu() for column in zip(*parts, strict=True)]
