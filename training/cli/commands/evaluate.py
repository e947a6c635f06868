from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import click

from edge_runtime.command_line import EXISTING_FILE, NEW_FILE, set_option
from edge_runtime.errors import KithError
from training.cli.options import bundle_argument, config_option, histories_argument, labels_option

if TYPE_CHECKING:
    from edge_runtime.bundle.bundle import Bundle
    from edge_runtime.expectation.comparison import Expected
    from training.config.site import Site
    from training.core.job import Job
    from training.scoring.evaluation import Evaluation
    from training.scoring.incidents import KnownIncident
    from training.scoring.standing import Standing
    from training.scoring.verdict import Verdict

_READING_KEYS = ("site.timezone", "history.missing")
"""Here they say how to read the history that is scored."""


@click.command("evaluate")
@bundle_argument
@histories_argument
@labels_option
@click.option("--incidents", type=EXISTING_FILE, help="Known incidents as start,end and optionally sensor.")
@click.option("--folds", type=click.IntRange(1, 20), help="Train the bundle's settings again, by forward chaining.")
@click.option("--against", type=EXISTING_FILE, metavar="BUNDLE", help="Score this one too, on the same time.")
@click.option("--report", type=NEW_FILE, metavar="FILE.html", help="Also write verdicts and pictures as one web page.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables.")
@config_option
@set_option
def command(
    bundle_path: Path,
    histories: tuple[Path, ...],
    labels: Path | None,
    incidents: Path | None,
    folds: int | None,
    against: Path | None,
    report: Path | None,
    as_json: bool,
    configs: tuple[Path, ...],
    overrides: tuple[str, ...],
) -> None:
    """Score a bundle beside baselines, and list the alerts that it would have raised.

    Only the time after its training history is scored. --set and --config try the changes of `kith amend` on BUNDLE.
    With --against, it says which of the two to deploy.
    """
    import msgspec

    from edge_runtime.bundle.bundle import Bundle
    from training.amend.settings import settings_in, wanted_site
    from training.core.loading import load_job
    from training.outputs import REPORT, check_output
    from training.scoring.comparison import compare, standings
    from training.scoring.conclusion import after_comparison
    from training.scoring.evaluation import unseen_from
    from training.scoring.incidents import read_incidents
    from training.scoring.printing import comparison_text, verdict_text
    from training.terminal import note

    paths = [bundle_path, *filter(None, [against])]
    if report:
        check_output(report, REPORT, [*paths, *histories, *configs, *filter(None, [labels, incidents])])
    bundles = [Bundle.read(path) for path in paths]
    sites = [wanted_site(settings_in(bundle.manifest), configs, overrides) for bundle in bundles]
    digests = [bundle.digest for bundle in bundles]
    if configs or overrides:
        bundles[0] = _amended(bundles[0], sites[0], trains=bool(folds), has_config=bool(configs))
    if against:
        sites[1] = _only_for_reading(sites[1], bundles[1])
    jobs = [load_job(site, histories, labels, bundle) for site, bundle in zip(sites, bundles, strict=True)]
    sensors = {sensor.name: sensor for bundle in bundles for sensor in bundle.manifest.sensors}
    known = read_incidents(incidents, sites[0], list(sensors.values())) if incidents else None
    if folds and len({frozenset(sensor.name for sensor in job.history.sensors) for job in jobs}) > 1:
        raise KithError(f"{against} has other sensors, so its folds would fall elsewhere; compare on later history")
    since = 0 if folds else max(map(unseen_from, bundles, jobs))
    if any(job.history.end < since for job in jobs):
        raise KithError(f"{against} and {bundle_path} share no time that is new to both; give later history")
    outcomes = [
        _score(bundle, job, folds, since, known, bool(report)) for bundle, job in zip(bundles, jobs, strict=True)
    ]

    verdicts = [each.verdict for each in outcomes]
    if known and (outside := len(known) - verdicts[0].incidents["this bundle"].incidents):
        note(f"{incidents}: {outside} of {len(known)} incidents are outside the time scored, and are not counted")
    names = _names(paths)
    comparison = None
    if against and folds:
        comparison = compare(outcomes[0].standing, outcomes[1].standing)
    elif against:
        comparison = compare(*standings([each.last for each in outcomes], known or ()))
    advice = ""
    if comparison:
        advice = comparison.sentence(*names)
        winners = (
            names[1] if comparison.better == "incumbent" else None,
            names[0] if comparison.better == "challenger" else None,
        )
        verdicts = [
            msgspec.structs.replace(verdict, conclusion=after_comparison(verdict.conclusion, winner))
            for verdict, winner in zip(verdicts, winners, strict=True)
        ]
    if as_json:
        compared = {"against": verdicts[1], "comparison": comparison, "advice": advice} if against else {}
        click.echo(msgspec.json.encode(msgspec.structs.asdict(verdicts[0]) | compared))
    else:
        click.echo(comparison_text(comparison, names, verdicts) if comparison else verdict_text(verdicts[0]))
    if report:
        from training.report.entry import Entry
        from training.report.page import write_report

        entries = [
            Entry(name, digest, each.last, each.expected, verdict)
            for name, digest, each, verdict in zip(names, digests, outcomes, verdicts, strict=True)
        ]
        write_report(report, entries, comparison)
        click.echo(f"wrote {report}", err=True)


class _Scored(NamedTuple):
    last: Evaluation
    """Earlier folds' results are not kept."""
    verdict: Verdict
    standing: Standing
    """With no simulated faults."""
    expected: list[Expected]


def _amended(bundle: Bundle, site: Site, trains: bool, has_config: bool) -> Bundle:
    from training.amend.amendment import amend
    from training.amend.settings import needs_training
    from training.describe import printable
    from training.terminal import note

    amendment = amend(bundle, site)
    untried = [] if trains else [key for key in amendment.needs_training if key not in _READING_KEYS]
    if untried and not has_config:
        raise KithError(f"{needs_training(untried)}; add --folds 3 to train and score it in turn")
    if untried:  # a site's file moves on, and is still needed to read its exports
        note(printable(f"not tried: {needs_training(untried)}"))
    for line in amendment.changes:
        note(printable(f"trying {line}"))
    return amendment.bundle


def _only_for_reading(site: Site, bundle: Bundle) -> Site:
    """The bundle's own settings, with those of `site` that say how to read a history."""
    from training.amend.settings import settings_in, wanted_site

    own = wanted_site(settings_in(bundle.manifest), (), ())
    sensors = dict(own.sensors)
    for name, given in site.sensors.items():
        if given.history_name:
            sensors[name] = given
    return replace(own, timezone=site.timezone, history=site.history, sensors=sensors)


def _names(paths: list[Path]) -> list[str]:
    """For the bundles, the shortest that tell them apart."""
    for names in ([path.name for path in paths], [str(path) for path in paths]):
        if len(set(names)) == len(paths):
            return names
    return [f"{paths[0].name} with the changes", paths[0].name]


def _score(
    bundle: Bundle, job: Job, folds: int | None, since: int, incidents: list[KnownIncident] | None, for_report: bool
) -> _Scored:
    from training.scoring.evaluation import evaluate
    from training.scoring.folds import forward_chain
    from training.scoring.standing import over_folds, standing_of
    from training.scoring.verdict import verdict_of

    last: list[Evaluation] = []
    standings: list[Standing] = []
    expected: list[Expected] = []

    def evaluations() -> Iterator[Evaluation]:
        each = forward_chain(bundle, job, folds, for_report) if folds else [evaluate(bundle, job, since, 0, for_report)]
        for evaluation in each:
            expected.extend(evaluation.expected)
            last[:] = [evaluation]
            standings.append(standing_of(evaluation, incidents or ()))
            yield evaluation

    verdict = verdict_of(evaluations(), incidents)
    return _Scored(last[0], verdict, over_folds(standings), expected)
