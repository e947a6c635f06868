"""Made-up outages, to learn from and to be scored on."""

import numpy as np
from numpy.typing import NDArray

LONGEST = 400
_SHARE = 0.1
_WIDE_SHARE = 0.03


def outages(rows: int, sensors: int, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Gaps of every length in single sensors, and a few that take many sensors at once. The first rows stay whole."""
    hidden = np.zeros((rows, sensors), bool)
    longest = max(2, min(LONGEST, rows // 6))
    mean = (longest - 1) / np.log(longest)

    def spans(share: float) -> list[slice]:
        count = int(share * rows / mean + rng.random())
        starts, lengths = rng.integers(min(16, rows // 4), rows, count), longest ** rng.random(count)
        return [slice(start, start + round(length)) for start, length in zip(starts, lengths, strict=True)]

    share = _SHARE * max(1, 3 / sensors)
    for column in hidden.T:
        for span in spans(share):
            column[span] = True
    for span in spans(_WIDE_SHARE):
        hidden[span, rng.random(sensors) < rng.choice([0.3, 1])] = True
    return hidden
