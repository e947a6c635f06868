"""The outages that the live task learns from, and is scored on."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from training.core.outages import outages
from training.tasks.fill.tuning import TUNING


def made_up_outages(rows: int, columns: Sequence[int], rng: np.random.Generator) -> NDArray[np.bool_]:
    """(rows, columns). `columns` has the sensor behind each, so that an angle's two parts go missing together."""
    sensors, sensor_of_column = np.unique(columns, return_inverse=True)
    share = TUNING.outage_share * max(1, 3 / len(sensors))
    hidden = outages((rows, len(sensors)), share, TUNING.longest_outage, rng, TUNING.shared_outage_share)
    return hidden[:, sensor_of_column]
