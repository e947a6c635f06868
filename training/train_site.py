"""`kith train` for one site: read, say what was inferred, train, write."""

from collections.abc import Sequence
from pathlib import Path

from edge_runtime.bundle import Bundle
from edge_runtime.errors import KithError
from edge_runtime.files import check_writable, replacing
from edge_runtime.tasks import TASKS
from training.describe import score_table
from training.loading import load_job
from training.pipeline import train_bundle
from training.site import Site
from training.terminal import note


def train_site(
    site: Site, histories: Sequence[Path], labels: Path | None, tasks: Sequence[str], output: Path
) -> Bundle:
    if unknown := [name for name in tasks if name not in TASKS]:
        raise KithError(f"--task {unknown[0]}: the tasks are {', '.join(sorted(TASKS))}")
    check_writable(output, [*histories, *filter(None, [labels])])
    bundle = train_bundle(load_job(site, histories, labels), tasks)
    packed = bundle.to_bytes()
    with replacing(output) as file:
        file.write(packed)
    entries = bundle.manifest.tasks
    for task, entry in entries.items():
        for line in entry.notes:
            note(f"{task}: {line}")
    if entries:
        note(
            "on the held-out end of the history:\n" + score_table({task: each.scores for task, each in entries.items()})
        )
    contents = ", ".join(entries) or "no task, so it records and reports silence"
    note(f"wrote {output} ({len(packed) / 1024:,.0f} KiB): {contents}")
    return bundle
