import numpy as np
import pytest

from edge_runtime.stream.rates import Rises


@pytest.mark.parametrize("at_once", [1, 100])
@pytest.mark.parametrize(
    ("totals", "rises"),
    [
        pytest.param([470, 471, 0, 473, 474], [0, 1, 0, 2, 1], id="reads 0 once"),
        pytest.param([470, 471, 7, 0, 0, 474], [0, 1, 0, 0, 0, 3], id="reads low for a while"),
        pytest.param([470, 471, 470.5, 472, 473], [0, 1, 0, 1, 1], id="steps back a little"),
        pytest.param([4, 5, 0, 2, 4, 6, 8, 0, 2], [0, 1, 0, 2, 2, 2, 2, 0, 2], id="is reset every day"),
        pytest.param([470, 0, 5, 10, 0, 12, 13], [0, 0, 5, 5, 0, 2, 1], id="is reset, and later misread"),
    ],
)
def test_a_meter_has_used_only_what_it_has_used(totals, rises, at_once):
    meter, totals = Rises(1), np.array(totals, float)
    parts = np.split(totals, range(at_once, len(totals), at_once))
    assert np.concatenate([meter.of(np.zeros(len(part), np.int32), part) for part in parts]).tolist() == rises
