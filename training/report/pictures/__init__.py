"""A module for each kind of picture. One that is named after a task has `pictures(compared, pen)`."""

from collections.abc import Sequence

from training.scoring.evaluation import Evaluation

Compared = Sequence[tuple[str, Evaluation]]
"""The bundles that have the task, by name, the report's subject first."""
