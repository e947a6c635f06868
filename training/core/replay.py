"""Runs a history through a bundle's engine, as fast as it goes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from msgspec import structs

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.engine.engine import Engine
from edge_runtime.errors import KithError
from edge_runtime.stream.stream import GRACE
from edge_runtime.tasks.results import Output, Result
from edge_runtime.teaching.examples import Example

_READINGS_AT_ONCE = 20_000
_JUDGES = {"anomaly", "faults"}


def replay(
    bundle: Bundle,
    history: History,
    examples: Iterable[Example] = (),
    sampled: bool = False,
    keeps_expected: bool = False,
) -> Iterator[Output]:
    """Each example is taught once the step that holds its end has closed. For `sampled`, see `Task.sampled`."""
    engine = Engine(bundle)
    readings = history.for_sensors(bundle.manifest.sensors).readings
    engine.stepping.keeps_expected = keeps_expected
    for task in engine.tasks.values():
        task.sampled = sampled
    done = 0
    for example in sorted(examples, key=lambda example: example.end):
        due = example.end + GRACE + 1
        upto = int(readings.time.searchsorted(due))
        if upto == len(readings):
            break
        yield from _feed(engine, readings[done:upto])
        yield engine.feed(readings[:0], due)
        engine.teach(example)
        yield engine.excuse(example)
        done = upto
    yield from _feed(engine, readings[done:])
    yield engine.finish()


def with_tasks(bundle: Bundle, tasks: Sequence[str]) -> Bundle:
    """As if it had only these. With none named, it keeps all."""
    manifest = bundle.manifest
    if lacking := [name for name in tasks if name not in manifest.tasks]:
        raise KithError(f"the bundle has no task {lacking[0]!r}; it has {', '.join(manifest.tasks) or 'none'}")
    if not tasks:
        return bundle
    kept = {name: entry for name, entry in manifest.tasks.items() if name in tasks}
    expectation = manifest.expectation if kept.keys() & _JUDGES else None
    return replace(bundle, manifest=structs.replace(manifest, tasks=kept, expectation=expectation))


def results_of(bundle: Bundle, history: History, examples: Iterable[Example] = ()) -> list[Result]:
    return [result for out in replay(bundle, history, examples) for result in out.results]


def _feed(engine: Engine, readings: Readings) -> Iterator[Output]:
    for start in range(0, len(readings), _READINGS_AT_ONCE):
        yield engine.feed(readings[start : start + _READINGS_AT_ONCE])
