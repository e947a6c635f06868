import math

import pytest
import torch

from training.core.fit import Plan, fit


def test_training_stops_early_and_keeps_the_best_weights():
    model, seen = torch.nn.Linear(1, 1, bias=False), []
    torch.nn.init.zeros_(model.weight)

    def held_out():
        seen.append(abs(model.weight.item() - 1))
        return seen[-1]

    plan = Plan(steps=1000, learning_rate=0.01, checks=100, patience=3, anneal=False)
    best = fit("t", model, lambda: (model.weight - 5).abs().sum(), held_out, plan)
    assert len(seen) == 13
    assert best == min(seen) == abs(model.weight.item() - 1)


def test_a_run_that_diverges_is_an_error():
    model = torch.nn.Linear(1, 1)
    with pytest.raises(ArithmeticError, match="diverged"):
        fit("t", model, lambda: model.weight.sum(), lambda: math.nan, Plan(steps=10))
