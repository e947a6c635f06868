"""Kithwatch from Python: what the `kith` commands do, on paths or on pandas or polars frames. See docs/python.md."""

from edge_runtime import __version__
from edge_runtime.errors import KithError
from kithwatch.bundles import Evaluated, Replayed, TrainedBundle, load, train
from kithwatch.repairing import clean, fill

replay = TrainedBundle.replay
evaluate = TrainedBundle.evaluate

__all__ = [
    "Evaluated",
    "KithError",
    "Replayed",
    "TrainedBundle",
    "__version__",
    "clean",
    "evaluate",
    "fill",
    "load",
    "replay",
    "train",
]
