"""`kith train`, `kith replay` and `kith evaluate`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, overload

import msgspec
import polars as pl

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.errors import KithError
from edge_runtime.files import replacing
from kithwatch.frames import FrameStyle
from kithwatch.inputs import Data, Frame, PathLike, Paths, Settings, as_file, as_files, as_names, as_overrides, as_paths
from training.cli.options import checked_tasks
from training.config.site import Site, result_class
from training.core.loading import load_job, site_of
from training.core.replay import with_tasks
from training.core.teach_file import read_examples
from training.outputs import check_bundle
from training.scoring.evaluation import evaluate, unseen_from
from training.scoring.incidents import read_incidents
from training.scoring.verdict import verdict_of
from training.tables.records import alert_table, result_table, score_records
from training.tables.replaying import ReplayTables, replay_tables
from training.tasks.pipeline import train_bundle


class Replayed(Generic[Frame]):
    """What a bundle made of a history, as tables."""

    def __init__(self, bundle: Bundle, tables: ReplayTables, style: FrameStyle) -> None:
        self._bundle = bundle
        self._tables = tables
        self._style = style

    @cached_property
    def table(self) -> Frame:
        """`time`, `sensor`, `value`, `expected`, `score` and `flag`, for each step and sensor."""
        return self._style.of(self._tables.steps.table())

    @cached_property
    def alerts(self) -> Frame:
        return self._style.of(self._tables.alerts)

    def results(self, task: str) -> Frame:
        """What the gateway would have published for one task."""
        with_tasks(self._bundle, [task])  # refuses one that was not replayed
        return self._style.of(result_table(result_class(task), self._tables.results[task]))


@dataclass(frozen=True)
class Evaluated(Generic[Frame]):
    """How a bundle did on time that it was not trained on."""

    scores: Frame
    """Each task's figures beside a baseline's."""
    alerts: Frame
    verdict: dict[str, Any]
    """All that `kith evaluate --json` prints."""


class TrainedBundle:
    """A site's trained models. `train` and `load` give one."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle

    def __repr__(self) -> str:
        return f"<bundle of {len(self.sensors)} sensors: {', '.join(self.tasks) or 'no task'}>"

    @property
    def tasks(self) -> list[str]:
        return list(self._bundle.manifest.tasks)

    @property
    def sensors(self) -> list[str]:
        return [sensor.name for sensor in self._bundle.manifest.sensors]

    def save(self, path: PathLike) -> None:
        """It replaces an earlier bundle, and no other kind of file."""
        check_bundle(Path(path), ())
        with replacing(Path(path)) as file:
            file.write(self._bundle.to_bytes())

    @overload
    def replay(
        self, history: Paths, *, tasks: Sequence[str] = ..., teach: Data | None = ..., settings: Settings | None = ...
    ) -> Replayed[pl.DataFrame]: ...
    @overload
    def replay(
        self, history: Frame, *, tasks: Sequence[str] = ..., teach: Data | None = ..., settings: Settings | None = ...
    ) -> Replayed[Frame]: ...
    def replay(
        self, history: Data, *, tasks: Sequence[str] = (), teach: Data | None = None, settings: Settings | None = None
    ) -> Replayed[Any]:
        """Runs a history through the gateway's engine. `settings` say how to read it."""
        bundle = with_tasks(self._bundle, as_names(tasks))
        site = site_of(bundle, (), as_overrides(settings))
        with as_files(history, "history") as paths, as_file(teach, "teach") as lessons:
            job = load_job(site, paths, None, bundle)
            examples = read_examples(lessons, site, bundle, job.history) if lessons else []
        tables = replay_tables(bundle, job, examples, keeps_results=True)
        return Replayed(bundle, tables, FrameStyle(history, site.timezone))

    @overload
    def evaluate(
        self,
        history: Paths,
        *,
        labels: Data | None = ...,
        incidents: Data | None = ...,
        settings: Settings | None = ...,
    ) -> Evaluated[pl.DataFrame]: ...
    @overload
    def evaluate(
        self,
        history: Frame,
        *,
        labels: Data | None = ...,
        incidents: Data | None = ...,
        settings: Settings | None = ...,
    ) -> Evaluated[Frame]: ...
    def evaluate(
        self,
        history: Data,
        *,
        labels: Data | None = None,
        incidents: Data | None = None,
        settings: Settings | None = None,
    ) -> Evaluated[Any]:
        """Scores the bundle on the time after its training. `settings` say how to read the history."""
        bundle = self._bundle
        site = site_of(bundle, (), as_overrides(settings))
        with as_files(history, "history") as paths, as_file(labels, "labels") as labelled:
            job = load_job(site, paths, labelled, bundle)
        with as_file(incidents, "incidents") as listed:
            known = read_incidents(listed, site, bundle.manifest.sensors) if listed else None
        evaluation = evaluate(bundle, job, unseen_from(bundle, job))
        verdict = verdict_of([evaluation], known)
        style = FrameStyle(history, site.timezone)
        scores = style.of(score_records(verdict.scores))
        return Evaluated(scores, style.of(alert_table(evaluation.alerts)), msgspec.to_builtins(verdict))


def train(
    history: Data,
    *,
    tasks: Sequence[str] = (),
    labels: Data | None = None,
    config: Paths | None = None,
    settings: Settings | None = None,
) -> TrainedBundle:
    """With no `tasks`, it trains every task that the data supports."""
    wanted = checked_tasks(as_names(tasks))
    site = Site.load(as_paths(config), as_overrides(settings))
    with as_files(history, "history") as paths, as_file(labels, "labels") as labelled:
        job = load_job(site, paths, labelled)
    bundle = train_bundle(job, wanted)
    if failed := [f"{task} failed: {why}" for task, why in bundle.manifest.failed.items() if task in wanted]:
        raise KithError("; ".join(failed))
    return TrainedBundle(bundle)


def load(path: PathLike) -> TrainedBundle:
    return TrainedBundle(Bundle.read(Path(path)))
