import numpy as np
import pytest

from training.core.outages import outages, outages_like


def lengths(column):
    return np.diff(np.flatnonzero(np.diff(column, prepend=False, append=False)))[::2]


@pytest.mark.parametrize("share", [0, 0.1, 0.4])
def test_outages_hide_their_share_in_short_runs_and_long_ones(share):
    hidden = outages((50_000, 4), share, 100, np.random.default_rng(0))
    assert hidden.mean(0) == pytest.approx(np.full(4, share), abs=0.03)
    assert not hidden[:16].any()
    assert not share or (lengths(hidden[:, 0]).min() == 1 and lengths(hidden[:, 0]).max() > 80)


def test_some_outages_take_every_sensor():
    assert outages((20_000, 30), 0, 100, np.random.default_rng(0), together=0.1).all(1).mean() > 0.02


def test_copied_outages_keep_their_length_and_who_fails_together():
    gaps = np.zeros((5000, 3), bool)
    gaps[100:125, :2] = True
    hidden = outages_like(gaps, np.full(3, 1000), np.random.default_rng(0))
    assert np.median(lengths(hidden[:, 0])) == 25
    assert (hidden[:, 0] == hidden[:, 1]).all() and not hidden[:, 2].any()
