"""What people are doing: a label for each sensor event, and for each tick of a silence."""

from edge_runtime.tasks.activity.task import ActivityTask

TASK = ActivityTask
