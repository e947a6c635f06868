from dataclasses import replace

import numpy as np
import pytest

from edge_runtime.data.sensors import Sensor
from training.tasks.fill.offline.tatd import Decomposition, tensor_axes

MODEL = Decomposition(np.arange(20) // 4, np.arange(20) % 4, rank=3, sweeps=40)


def tensor():
    rng = np.random.default_rng(0)
    times = np.sin(np.arange(400)[:, None] / [9, 14, 23])
    return np.einsum("tr,pr,qr->tpq", times, rng.normal(size=(5, 3)), rng.normal(size=(4, 3))).reshape(400, 20)


def error(model, hidden, noise=0.0):
    seen = np.where(hidden, np.nan, tensor() + np.random.default_rng(1).normal(0, noise, hidden.shape))
    return np.abs(model.rebuilt(seen.astype(np.float32)) - tensor())[hidden].mean() / np.abs(tensor()).mean()


@pytest.mark.parametrize("variant", ["cp", "tatd0", "tatd"])
def test_a_place_and_quantity_never_seen_together_is_recovered(variant):
    hidden = np.zeros((400, 20), bool)
    hidden[:, 6] = True
    assert error(replace(MODEL, variant=variant), hidden) < 0.1


def test_smoothing_carries_empty_steps_and_sparse_ones():
    hidden = np.random.default_rng(2).random((400, 20)) < 0.85
    hidden[::5] = True
    assert error(MODEL, hidden, 0.1) < 0.4 * error(replace(MODEL, variant="cp"), hidden, 0.1)


def test_sparser_steps_are_pulled_harder_by_tatd_alone():
    readings = np.array([0, 10, 20])
    np.testing.assert_allclose(MODEL.pulls(readings), [9.99, 5, 0.01], rtol=1e-4)
    assert replace(MODEL, variant="tatd0").pulls(readings).tolist() == [10, 10, 10]
    assert not replace(MODEL, variant="cp").pulls(readings).any()


def test_sensors_without_a_cell_of_their_own_become_rows_of_a_matrix():
    given = [("hall", "heat"), ("hall", "damp"), ("loft", "heat"), ("hall", "heat"), ("", ""), ("", "")]
    place, quantity = tensor_axes([Sensor(name=str(n), place=p, quantity=q) for n, (p, q) in enumerate(given)])
    assert place[0] == place[1]
    assert quantity[0] == quantity[2]
    assert len(set(zip(place, quantity, strict=True))) == 6
