"""The task `fill`."""

from edge_runtime.tasks.fill.task import Fill, FillResult

TASK = Fill

__all__ = ["TASK", "FillResult"]
