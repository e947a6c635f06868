"""Looks after someone who lives alone: where they were last seen, how their days go, and when that is worrying."""

from edge_runtime.tasks.care.task import CareTask

TASK = CareTask
