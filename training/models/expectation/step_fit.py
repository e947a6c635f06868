"""Fits the part of the network that predicts each step's change."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from training.core.fit import Plan, fit
from training.models.expectation.network import OWN_TERMS, PAST_TERMS, ExpectationNetwork, HiddenLayer, StepInputs
from training.models.expectation.tuning import TUNING

_FOLDS = 4
_RIDGES = np.array([1e3, 1, 0.1, 0.02, 3e-3, 3e-4])
_LEAST_ROWS = 20
_HELD_OUT = 0.2


def ridge_errors(terms: NDArray, target: NDArray) -> tuple[NDArray, float, float]:
    """For one sensor: weights, and their root mean square error on stretches of time held out and on those not.

    The last term is the constant, which bears no penalty.
    """
    if len(target) < _LEAST_ROWS:
        return np.zeros(terms.shape[1]), 1.0, 1.0
    size = np.append(np.maximum(terms[:, :-1].std(axis=0), 1e-3), 1)
    rows = np.column_stack([terms / size, target]).astype(np.float64)
    moments = np.stack([part.T @ part for part in np.array_split(rows, _FOLDS)])
    total = moments.sum(axis=0)
    known = np.concatenate([total - moments, total[None]])  # without each fold, and then with all
    penalty = _RIDGES[:, None, None, None] * len(rows) * np.diag(np.append(np.ones(len(size) - 1), 1e-9))
    weights = np.linalg.solve(known[:, :-1, :-1] + penalty, known[:, :-1, -1:])[..., 0]  # (ridges, folds + 1, terms)
    error = np.concatenate([-weights, np.ones_like(weights[..., :1])], axis=2)
    squares = np.einsum("rfi,fij,rfj->rf", error, np.concatenate([moments, total[None]]), error).clip(min=0) / len(rows)
    unseen = squares[:, :-1].sum(axis=1)
    best = int((unseen <= 1.02 * unseen.min() + 1e-12).argmax())
    return weights[best, -1] / size, float(np.sqrt(unseen[best])), float(np.sqrt(squares[best, -1]))


def innovations(own: NDArray, change: NDArray) -> NDArray[np.float32]:
    """(rows, sensors): what each sensor's own past, (rows, sensors, terms), leaves unexplained of its changes."""
    left = np.full(change.shape, np.nan, np.float32)
    for sensor in range(change.shape[1]):
        rows = ~np.isnan(change[:, sensor])
        terms = np.column_stack([own[rows, sensor], np.ones(rows.sum())])
        left[rows, sensor] = change[rows, sensor] - terms @ ridge_errors(terms, change[rows, sensor])[0]
    return left


def fit_step(
    network: ExpectationNetwork,
    inputs: StepInputs,
    judged: NDArray[np.bool_],
    steady: NDArray[np.bool_],
    knows_the_day: NDArray[np.bool_],
) -> NDArray[np.float64]:
    """Gives each sensor's error on time that was held out, over that on the history itself."""
    change = inputs.changes[:, -1]
    with torch.no_grad():
        estimate, spread = network.level(inputs.departure)
        reading = inputs.usual + torch.where(inputs.departure.isnan(), estimate, inputs.departure)
        terms = network.terms(inputs, network.own_terms(inputs), reading, change.nan_to_num())
    # Part of a day shows nothing of the clock, but would take any trend for it.
    terms[:, ~torch.from_numpy(knows_the_day), -1 - inputs.clock.shape[1] : -1] = 0
    known = ~change.isnan()
    k = network.level.index.shape[1]
    levels = [0, *range(OWN_TERMS, OWN_TERMS + k)]
    unbroken = ~inputs.changes.isnan().any(1)
    known = torch.where(unbroken.sum(0) > known.sum(0) / 2, unbroken, known)
    fits = [
        _with_or_without_levels(terms[rows, n].numpy(), change[rows, n].numpy(), levels, steady[n])
        for n, rows in enumerate(known.T)
    ]
    weights, unseen, seen = map(np.array, zip(*fits, strict=True))
    least = network.least_spread.numpy()
    index = network.level.index.numpy()
    k = network.level.index.shape[1]
    level_weights = weights[:, OWN_TERMS : OWN_TERMS + k]
    change_weights = weights[:, OWN_TERMS + k : OWN_TERMS + 2 * k]
    change_size = np.hypot(change.nan_to_num().square().mean(0).sqrt().numpy(), least)
    cost = (level_weights * spread.median(0).values.numpy()[index]) ** 2 + (change_weights * change_size[index]) ** 2
    network.set(weights=weights, step_spread=np.maximum(unseen, least), absence_cost=cost, change_size=change_size)
    network.set(gap_cost=np.abs(PAST_TERMS.numpy().T @ weights[:, 1 : 1 + len(PAST_TERMS)].T) * change_size)
    optimism = (unseen + 1e-6) / (seen + 1e-6)

    whole = known & (network.level.all_neighbours(known.float()) > 0) & torch.from_numpy(judged)
    if whole.sum(0).max() >= TUNING.rows_for_hidden and len(judged) > 1:
        predicted = (terms * network.weights).sum(2)
        error = (change - predicted).nan_to_num() / network.step_spread
        hidden_optimism = _fit_hidden(network, network.hidden_terms(terms), error, whole)
        network.set(
            lowest_usual=inputs.usual.amin(0) - TUNING.familiar, highest_usual=inputs.usual.amax(0) + TUNING.familiar
        )
        optimism = np.where(network.nonlinear.numpy() > 0, hidden_optimism, optimism)
    return optimism.clip(1, 3)


def _with_or_without_levels(
    terms: NDArray, target: NDArray, levels: list[int], steady: bool
) -> tuple[NDArray, float, float]:
    """An estimate from changes alone holds in any season, so one that also reads levels must be clearly better."""
    changes_alone = terms.copy()
    changes_alone[:, levels] = 0
    with_levels = ridge_errors(terms, target)
    without = ridge_errors(changes_alone, target)
    return with_levels if with_levels[1] < (1 if steady else TUNING.levels_worth_it) * without[1] else without


def _fit_hidden(network: ExpectationNetwork, terms: Tensor, error: Tensor, whole: Tensor) -> NDArray:
    """Learns the linear estimate's `error`, in spreads, under a Laplace loss. Only rows that are `whole` count."""
    cut = int(len(terms) * (1 - _HELD_OUT))
    least = (network.least_spread / network.step_spread).clamp(min=0.02)
    hidden = HiddenLayer(terms, TUNING.hidden_width)
    counts = whole.float()

    def mean(cells: Tensor, rows: Tensor | slice) -> Tensor:
        return (cells * counts[rows]).sum(0) / counts[rows].sum(0).clamp(min=1)

    def misses(rows: Tensor | slice) -> tuple[Tensor, Tensor]:
        correction, log_spread = hidden(terms[rows])
        return (error[rows] - correction).abs(), least + log_spread.exp()

    def loss(rows: Tensor | slice) -> Tensor:
        miss, spread = misses(rows)
        return mean(miss / spread + spread.log(), rows).sum()

    earlier = slice(0, cut)
    later = slice(cut, None)
    for steps, good_enough in ((TUNING.trial_steps, TUNING.promising), (TUNING.hidden_steps, TUNING.clearly_better)):
        plan = Plan(
            steps,
            learning_rate=TUNING.learning_rate,
            weight_decay=TUNING.weight_decay,
            checks=2,
            clip=10 * error.shape[1] ** 0.5,
        )
        fit("expectation", hidden, lambda: loss(torch.randint(cut, (TUNING.batch,))), lambda: float(loss(later)), plan)
        with torch.no_grad():
            better = mean(misses(later)[0], later) < good_enough * mean(error[later].abs(), later)
        if not better.any():
            break
    with torch.no_grad():
        (miss, spread) = misses(later)
        (seen_miss, seen_spread) = misses(earlier)
        enough = whole[earlier].sum(0) >= TUNING.rows_for_hidden * (1 - _HELD_OUT)
        unseen = mean((miss / spread).square(), later).sqrt().clamp(min=1)
        seen = mean((seen_miss / seen_spread).square(), earlier).sqrt().clamp(min=1)
    network.set(nonlinear=better & enough, hidden_spread=network.step_spread * unseen)
    network.hidden = hidden if network.nonlinear.any() else None
    return (unseen / seen).numpy()
