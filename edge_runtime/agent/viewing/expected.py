"""What each sensor should read, judging by its neighbours: the estimate that the task `faults` judges it against."""

import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.tasks.faults.changes import Moves
from edge_runtime.tasks.faults.evidence import Evidence
from edge_runtime.tasks.faults.spec import Spec


class Expectation:
    """It keeps no state, and runs a graph of its own, so any thread may use it."""

    def __init__(self, bundle: Bundle) -> None:
        watched = bundle.spec("faults", Spec).watched if "faults" in bundle.manifest.tasks else ()
        self.judged = {each.sensor for each in watched}
        self._related = np.array([each.bound is not None for each in watched], bool)
        self._evidence = Evidence(bundle.graph("faults.neighbours"), watched) if self._related.any() else None

    def of(self, value: NDArray[np.float32], distrusted: NDArray[np.bool_]) -> NDArray[np.float32]:
        """`value` is (rows, sensors). NaN where a reading is missing, or its neighbours know nothing of it."""
        expected = np.full(value.shape, np.nan, np.float32)
        if self._evidence:
            at_rest = Moves(np.zeros_like(value), ~np.isnan(value), np.zeros(value.shape, np.int64))
            residual = self._evidence.rows(value, at_rest, distrusted).residual[:, self._related]
            columns = self._evidence.columns[self._related]
            expected[:, columns] = value[:, columns] - residual
        return expected
