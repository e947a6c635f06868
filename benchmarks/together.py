"""Whether each task scores in a full bundle what it scores alone: python -m benchmarks.together --data FOLDER

Training seeds each task afresh, so a task's part of the full bundle is the bundle that it would get alone.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import msgspec

from benchmarks import plant
from benchmarks.timing import row
from tests.support.sites import SimulatedSite
from training.config.site import Site
from training.core.job import Job
from training.core.loading import load_job
from training.scoring.evaluation import evaluate
from training.tasks.pipeline import train_bundle
from training.terminal import notes

_BRIEFLY = ["site.timezone=UTC", "faults.steps=1000", "fill.steps=500", "forecast.steps=400"]


def compare(name: str, job: Job) -> None:
    history = job.history
    since = history.start + (history.end - history.start) * 3 // 4
    whole = train_bundle(replace(job, history=history.between(history.start, since - 1)))
    for task, scores in evaluate(whole, job, since).scores.items():
        its_own = msgspec.structs.replace(whole.manifest, tasks={task: whole.manifest.tasks[task]})
        alone = replace(whole, manifest=its_own)
        for together, single in zip(scores, evaluate(alone, job, since).scores[task], strict=True):
            row(name, task, together.name, f"{single.value:.4g}", f"{together.value:.4g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    site = Site.load([], _BRIEFLY)
    notes.quiet = True
    row("Site", "Task", "Score", "Alone", "Together")
    compare("house", load_job(site, [data / "house/history.csv.gz"], None))
    with tempfile.TemporaryDirectory() as scratch:
        *histories, shifts = plant.written(Path(scratch), 10)
        compare("simulated plant", load_job(site, histories, shifts))
        home = SimulatedSite(Path(scratch))
        compare("simulated home", load_job(site, [home.earlier, home.later], home.labels))


if __name__ == "__main__":
    main()
