"""Is this sensor lying, and how? Each window takes the kind of its nearest prototype."""

from edge_runtime.tasks.faults.task import Faults as TASK

__all__ = ["TASK"]
