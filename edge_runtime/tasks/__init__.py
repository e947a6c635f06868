"""The gateway's half of each task: graph inputs in, results out."""

from importlib import import_module

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.errors import KithError
from edge_runtime.expectation.model import Expectation
from edge_runtime.tasks.base import Judge, Task

GRAPH_TASKS = ("faults", "anomaly", "fill", "forecast", "activity")
"""Those that train a network."""
TASKS = (*GRAPH_TASKS, "care")
"""Each is a module here with a `TASK` class, and a package in `training.tasks`."""


def start_tasks(bundle: Bundle, model: Expectation | None) -> dict[str, Task]:
    if unknown := sorted(set(bundle.manifest.tasks) - set(TASKS)):
        raise KithError(f"this version has no task {unknown[0]!r}; upgrade kithwatch")
    try:
        return {name: _start(name, bundle, model) for name in TASKS if name in bundle.manifest.tasks}
    except KeyError as error:
        raise KithError(f"the bundle lacks {error}; train it again") from None


def _start(name: str, bundle: Bundle, model: Expectation | None) -> Task:
    kind = import_module(f"{__name__}.{name}").TASK
    if not issubclass(kind, Judge):
        return kind(bundle)
    if model is None:
        raise KeyError("an expectation model")
    return kind(bundle, model)
