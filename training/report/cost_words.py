"""What a bundle will cost on the gateway, as the rows of a table."""

from edge_runtime.data.packing import pack_readings
from edge_runtime.times import DAY, micros, spoken
from training.core.holes import holes_in, time_with_data
from training.describe import task_bytes
from training.report.cost import TIMED_STEPS, WARM_STEPS, measure
from training.report.recent import tail
from training.report.words import number
from training.scoring.evaluation import Evaluation

_SAMPLED_READINGS = 5000
_LEAST_TIMED_READINGS = 200
"""A site with only events may well end on a quiet night."""


def cost_facts(evaluation: Evaluation) -> dict[str, str]:
    bundle = evaluation.bundle
    history = evaluation.job.history
    facts = {"Bundle file": _size(len(bundle.to_bytes()))}
    facts |= {f"Model for {task}, unpacked": _size(task_bytes(bundle, task)) for task in bundle.manifest.tasks}
    start = history.end - (WARM_STEPS + TIMED_STEPS) * micros(bundle.manifest.step)
    cost = measure(bundle, tail(history, min(start, int(history.readings.time[-_LEAST_TIMED_READINGS:][0]))))
    if cost:
        facts["Processor time, on this machine"] = f"{100 * cost.load:.2g}% of a core"
    if cost and cost.memory:
        facts["Memory, with Python and onnxruntime"] = _size(cost.memory)
    if with_data := time_with_data(holes_in(history, bundle.manifest.step), history.start, history.end):
        a_day = len(history.readings) * DAY / with_data
        sample = history.readings[-_SAMPLED_READINGS:]
        facts["Readings a day"] = number(a_day)
        facts["Recording a day, at least"] = _size(a_day * len(pack_readings(sample)) / len(sample))
    facts["Recording replayed at a restart"] = spoken(bundle.lookback) if bundle.lookback else "none"
    return facts


def _size(count: float) -> str:
    return f"{count / 2**20:,.1f} MiB" if count >= 2**20 else f"{max(1, count / 1024):,.0f} KiB"
