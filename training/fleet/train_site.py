"""`kith train` for one site: read, say what was inferred, train, write the bundle and its report."""

from collections.abc import Sequence
from pathlib import Path

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.errors import KithError
from edge_runtime.files import check_writable, replacing
from edge_runtime.tasks import TASKS
from training.config.site import Site
from training.core.job import Job
from training.core.loading import existing, load_job
from training.describe import printable, score_table
from training.outputs import check_bundle
from training.tasks.pipeline import train_bundle
from training.terminal import note


def train_site(
    site: Site, histories: Sequence[Path], labels: Path | None, tasks: Sequence[str], output: Path, report: bool = True
) -> Bundle:
    inputs = [*histories, *filter(None, [labels]), *site.own_files()]
    check_bundle(output, inputs)
    for named in site.task_files(tasks or TASKS):  # not once the tasks before it have trained
        existing(site.folder / named)
    job = load_job(site, histories, labels)
    bundle = train_bundle(job, tasks)
    packed = bundle.to_bytes()
    with replacing(output) as file:
        file.write(packed)
    entries = bundle.manifest.tasks
    for line in bundle.manifest.expectation.notes if bundle.manifest.expectation else ():
        note(line)
    for task, entry in entries.items():
        for line in entry.notes:
            note(f"{task}: {line}")
    if entries:
        note(
            "on the held-out end of the history:\n" + score_table({task: each.scores for task, each in entries.items()})
        )
    contents = ", ".join(entries) or "no task, so it records and reports silence"
    note(f"wrote {output} ({len(packed) / 1024:,.0f} KiB): {contents}")
    for task, reason in bundle.manifest.failed.items():
        note(f"it lacks {task}, whose training failed: {reason}")
    if report and len(job.history.readings):
        _report(bundle, job, output, inputs)
    return bundle


def _report(bundle: Bundle, job: Job, output: Path, inputs: Sequence[Path]) -> None:
    path = output.with_suffix(".report.html")
    try:
        from training.report.page import write_training_report

        check_writable(path, inputs)
        findings = write_training_report(path, output.name, bundle, job)
    except Exception as error:  # the bundle is written and sound, whatever went wrong here
        why = error if isinstance(error, KithError) else repr(error)
        note(f"the report was not written ({why}){', and the one there is older' if path.is_file() else ''}")
    else:
        for finding in findings:
            note(printable(str(finding)))
        note(f"wrote {path}")
