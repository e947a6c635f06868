"""Sensors, scores and bundles as aligned plain text."""

from collections.abc import Iterable, Mapping, Sequence

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.bundle.manifest import Score
from edge_runtime.data.sensors import Sensor
from edge_runtime.times import iso, spoken


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def printable(text: str) -> str:
    """A name from a file or a broker must not steer the terminal."""
    return text if text.isprintable() else text.encode("unicode_escape").decode()


def sensor_table(sensors: Sequence[Sensor]) -> str:
    rows = [
        (
            sensor.name,
            sensor.kind + ", ignored" * sensor.ignored + ", watch-only" * sensor.watch_only,
            sensor.unit,
            f"every {spoken(sensor.period)}" if sensor.period else "on change",
            spoken(sensor.max_age) if sensor.max_age else "none",
        )
        for sensor in sensors
    ]
    return table(("sensor", "kind", "unit", "reports", "max_age"), rows)


def figure(value: float, unit: str = "") -> str:
    return f"{value:.4g}{'' if unit == '%' else ' '}{unit}".rstrip()


def score_table(scores: Mapping[str, Sequence[Score]]) -> str:
    rows = [
        (
            task,
            score.name,
            figure(score.value, score.unit),
            "" if score.baseline is None else f"{figure(score.baseline, score.unit)} ({score.baseline_name})",
        )
        for task, found in scores.items()
        for score in found
    ]
    return table(("task", "measure", "this bundle", "baseline"), rows) if rows else "no scores"


def bundle_summary(bundle: Bundle, file_bytes: int) -> str:
    manifest = bundle.manifest
    trained_on = " to ".join(map(iso, manifest.trained_on)) if manifest.trained_on else "nothing"
    sections = [
        f"bundle {bundle.digest}\nformat {manifest.format}, {file_bytes / 1024:,.0f} KiB, self-test passed\n"
        f"site {printable(manifest.site)}, time zone {manifest.timezone}, step {spoken(manifest.step)}\n"
        f"trained on {trained_on}",
        sensor_table(manifest.sensors),
    ]
    if manifest.tasks:
        sizes = [
            (task, spoken(entry.lookback), f"{task_bytes(bundle, task) / 1024:,.0f} KiB")
            for task, entry in manifest.tasks.items()
        ]
        sections += [table(("task", "looks back", "size"), sizes)]
        sections += [score_table({task: entry.scores for task, entry in manifest.tasks.items()})]
    for task, entry in manifest.tasks.items():
        if entry.notes:
            sections.append("\n".join(f"{task}: {printable(line)}" for line in entry.notes))
        if entry.neighbours:
            rows = [(name, ", ".join(others)) for name, others in entry.neighbours.items()]
            sections.append(table(("sensor", f"neighbours for {task}"), rows))
    return "\n\n".join(sections)


def task_bytes(bundle: Bundle, task: str) -> int:
    sizes = {name: len(graph.model) for name, graph in bundle.graphs.items()}.items()
    arrays = {name: array.nbytes for name, array in bundle.arrays.items()}.items()
    return sum(size for name, size in (*sizes, *arrays) if name.partition(".")[0] == task)
