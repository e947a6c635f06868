"""The one training loop."""

import copy
import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from training.core.muon import Muon
from training.terminal import note, progress

_MUON_RATE = 0.01


@dataclass(frozen=True)
class Plan:
    """Counted in optimiser steps, never in seconds, so that a seed repeats exactly on any load."""

    steps: int
    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    checks: int = 20
    """How many times, evenly spread, the validation loss is measured."""
    patience: int = 6
    """Training stops after this many checks in a row that are no better than the best."""
    anneal: bool = True
    """Warm the rate up, then lower it along a cosine. Otherwise it is constant."""
    averaging: float = 0.0
    """The decay per step of a moving average of the weights, which is then what is checked and kept."""
    clip: float = 1.0
    muon: tuple[str, ...] = ()
    """The weight matrices, by name, that Muon trains in AdamW's place."""


def seed_everything(seed: int) -> None:
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # cuBLAS repeats only with this set
    torch.manual_seed(seed)
    if torch.cuda.is_available():
        torch.use_deterministic_algorithms(True, warn_only=True)


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def fit(
    title: str, model: nn.Module, batch_loss: Callable[[], Tensor], validation_loss: Callable[[], float], plan: Plan
) -> float:
    """Trains `model` where it lies, leaves it in eval mode with its best weights, and gives their validation loss.

    `batch_loss` draws one batch from the earlier time. `validation_loss` scores the later, held-out time.
    """
    weights = [parameter for parameter in model.parameters() if parameter.requires_grad]
    others = [weight for name, weight in model.named_parameters() if weight.requires_grad and name not in plan.muon]
    adam = torch.optim.AdamW(others, plan.learning_rate, weight_decay=plan.weight_decay, fused=True)
    muon = Muon([model.get_parameter(name) for name in plan.muon])
    schedule = LambdaLR(adam, lambda done: _annealed((done + 1) / plan.steps) if plan.anneal else 1.0)
    average = AveragedModel(model, multi_avg_fn=partial(_move_average, plan.averaging)) if plan.averaging else None
    best_loss = math.inf
    best_state = None
    stale = 0
    check_every = max(1, plan.steps // plan.checks)
    with progress(title, plan.steps) as report:
        model.train()
        for step in range(1, plan.steps + 1):
            model.zero_grad()
            batch_loss().backward()
            nn.utils.clip_grad_norm_(weights, plan.clip, foreach=True)
            adam.step()
            muon.step(_MUON_RATE * float(schedule.get_last_lr()[0]) / plan.learning_rate)
            schedule.step()
            if average:
                average.update_parameters(model)
            if step % check_every and step < plan.steps:
                continue
            with _as_it_would_be_kept(model, average):
                loss = validation_loss()
                stale = 0 if loss < best_loss else stale + 1
                if not stale:
                    best_loss = loss
                    best_state = copy.deepcopy(model.state_dict())
            report(step, f"held-out loss {loss:.4g}")
            if stale >= plan.patience:
                note(f"{title}: stopped early, at step {step} of {plan.steps}")
                break
    if best_state is None:
        raise ArithmeticError("training diverged; look for absurd values in the history with `kith convert`")
    model.load_state_dict(best_state)
    model.eval()
    return best_loss


def _annealed(share: float) -> float:
    return min(1.0, share / 0.05) * (0.02 + 0.49 * (1 + math.cos(math.pi * share)))


def _move_average(decay: float, averaged: Sequence[Tensor], weights: Sequence[Tensor], count: Tensor | int) -> None:
    """A plain mean at first, so that the random start does not linger in it."""
    get_ema_multi_avg_fn(min(decay, int(count) / (int(count) + 1)))(averaged, weights, count)


@contextmanager
def _as_it_would_be_kept(model: nn.Module, average: AveragedModel | None) -> Iterator[None]:
    """In eval mode, and with the averaged weights if there are any."""
    trained = copy.deepcopy(model.state_dict()) if average else None
    if average:
        model.load_state_dict(average.module.state_dict())
    model.eval()
    with torch.no_grad():
        yield
    model.train()
    if trained:
        model.load_state_dict(trained)
