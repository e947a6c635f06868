from dataclasses import replace

import pytest
import torch

from tests.training.tasks.anomaly.simulated import at, history_of, plant, run, trained
from training.tasks.anomaly.rrn import RRN, Design

SMALL = Design(hidden=8, patch=2, dropout=0)


def network(**parts):
    torch.manual_seed(0)
    return RRN(3, replace(SMALL, **parts))


@pytest.fixture
def windows():
    return torch.randn(16, 12, 3, generator=torch.Generator().manual_seed(1))


def test_the_decoder_takes_back_out_the_gate_that_the_encoder_put_in(windows):
    gated = network().eval()
    last, first = gated.rebuild(windows[:, :2])[0], gated.rebuild(windows)[0]
    for gate in gated.attention:
        gate.bias.data.fill_(-1)
    torch.testing.assert_close(gated.rebuild(windows[:, :2])[0], last)
    assert not torch.allclose(gated.rebuild(windows)[0], first, atol=1e-3)


def test_a_shut_gate_is_not_divided_by(windows):
    gated = network()
    for gate in gated.attention:
        gate.bias.data.fill_(-1e4)
    assert gated.loss(windows).isfinite()


def test_forcing_adds_its_weight_times_the_states_mismatch(windows):
    mismatch = network().rebuild(windows)[1]
    assert mismatch > 0
    torch.testing.assert_close(network().loss(windows) - network(forcing=0).loss(windows), 0.1 * mismatch)


@pytest.mark.parametrize("skip", [True, False])
def test_skip_transition_feeds_a_layer_the_previous_state_below_it(skip):
    stack = network(skip=skip).encoder
    stack.cells[0].weight.data.zero_()  # so that the lower layer passes nothing on in this step
    zeros = torch.zeros(1, 8)
    upper = [stack(torch.zeros(1, 6), ([below, zeros], [zeros, zeros]), [])[0][1] for below in (zeros, zeros + 1)]
    assert torch.equal(*upper) != skip


def test_the_score_is_the_mahalanobis_distance_of_the_error(windows):
    fitted = network().eval()
    windows[..., 1] = windows[..., 0] + 0.1 * windows[..., 1]
    with torch.no_grad():
        fitted.calibrate(windows)
        together, apart = (fitted(torch.tensor([2.0, sign * 2, 0]).expand(1, 12, 3))[0].sum() for sign in (1, -1))
        assert 1.5 < fitted(windows)[0].sum(1).mean() <= 3 and apart > 10 * together
    assert fitted.noise.tolist() == pytest.approx([1, 1, 1], abs=0.2)


@pytest.mark.parametrize("parts", [{}, {"attention": False, "forcing": 0, "skip": False, "gaussian": False}])
def test_the_rrn_runs_on_the_gateway_and_names_the_sensor(parts, later):
    torch.manual_seed(0)
    bundle = trained(
        history_of(plant(5000)), method="rrn", steps=40, rrn={"hidden": 12, "layers": 2 if not parts else 1} | parts
    )
    later["tank/temperature"][600:660] += 4
    (past,) = run(bundle, history_of(later)).alerts
    assert past.alert.sensors[0] == "tank/temperature" and at(600) <= past.opened < at(630)
