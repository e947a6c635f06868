"""The tasks' scores in plain words, and as the rows of a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from edge_runtime.bundle.manifest import Manifest, Score
from edge_runtime.times import spoken
from training.scoring.printing import without_alert_rates

QUESTIONS = {
    "anomaly": "Is something unusual happening?",
    "faults": "Is a sensor lying?",
    "fill": "What would a silent sensor read?",
    "forecast": "What comes next?",
    "activity": "What are people doing?",
    "care": "Is all well with someone who lives alone?",
}
_LEVEL = 0.02
"""Figures within this share of each other count as the same."""


@dataclass(frozen=True)
class Card:
    """What one task's scores come to."""

    task: str
    question: str
    sentence: str
    word: str = ""
    tone: str = ""


@dataclass(frozen=True)
class ScoreCell:
    """One bundle's figure, with the baseline that it was scored beside."""

    figure: str
    baseline: str = ""
    is_best: bool = False


@dataclass(frozen=True)
class ScoreRow:
    """One measure, with a cell for each bundle."""

    task: str
    name: str
    cells: list[ScoreCell]


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def figure(value: float, unit: str) -> str:
    return f"{number(value)}{'' if unit == '%' else ' '}{unit}".rstrip()


def task_card(task: str, scores: Sequence[Score], manifest: Manifest, is_too_short: bool = False) -> Card:
    question = QUESTIONS.get(task, "")
    # The alerts of these two are in the verdict. A detector that never alerts would beat any baseline.
    if task == "care":
        return Card(
            task, question, "It watches the resident's routine. Its alerts count in the verdict of `kith evaluate`."
        )
    if task == "anomaly":
        shares = {score.name: figure(score.value, score.unit) for score in scores}
        if "time in alarm" not in shares:
            return Card(task, question, "It gave no verdict in the time scored.", "not scored")
        return Card(task, question, f"It was in alarm for {shares['time in alarm']} of the time that it judged.")
    main = next((score for score in scores if score.baseline is not None), None)
    if main is None or main.baseline is None:
        why = "It needs labels for this time." if task == "activity" else "There was nothing to score it against."
        return Card(task, question, why, "not scored")
    word, tone = ("too short to tell", "") if is_too_short else _beside(main, main.baseline)
    return Card(task, question, _in_words(task, main, main.baseline, manifest), word, tone)


def score_rows(scores: Sequence[Mapping[str, Sequence[Score]]], manifests: Sequence[Manifest]) -> list[ScoreRow]:
    """Forecasts of unlike horizons get rows of their own."""
    by_measure: dict[tuple[str, str], list[Score | None]] = {}
    for position, (of_bundle, manifest) in enumerate(zip(scores, manifests, strict=True)):
        for task, found in without_alert_rates(of_bundle).items():
            for score in found:
                name = f"{score.name}, up to {_horizon(manifest)} ahead" if task == "forecast" else score.name
                by_measure.setdefault((task, name), [None] * len(scores))[position] = score
    return [
        ScoreRow(task, name, [_cell(score, _best(same)) for score in same])
        for (task, name), same in sorted(by_measure.items(), key=lambda item: item[0][0])
    ]


def _in_words(task: str, score: Score, baseline: float, manifest: Manifest) -> str:
    ours = figure(score.value, score.unit)
    theirs = figure(baseline, score.unit)
    if task == "faults":
        return f"It noticed {ours} of the faults that were added as a test. A limit on jumps noticed {theirs}."
    if task == "activity":
        return f"Its labels score {score.value:.0f} out of 100 (F1). A simple method scores {baseline:.0f}."
    if task in ("fill", "forecast") and baseline:
        when = "With readings hidden as a test" if task == "fill" else f"Up to {_horizon(manifest)} ahead"
        change = score.value / baseline - 1
        size = f"{abs(change):.0%} {'smaller' if change < 0 else 'larger'}"
        return f"{when}, its error was {size} than that of repeating the last value."
    return f"{score.name[:1].upper()}{score.name[1:]}: {ours}, against {theirs} for {score.baseline_name}."


def _horizon(manifest: Manifest) -> str:
    return spoken(manifest.tasks["forecast"].spec["horizon"] * manifest.step)


def _best(same: Sequence[Score | None]) -> Score | None:
    """Two figures can be compared only if their baselines agree, which shows that the test was the same."""
    given = [score for score in same if score]
    if len(given) < 2:
        return None
    first, second = given
    if first.baseline is None or second.baseline is None or not _is_level(first.baseline, second.baseline):
        return None
    return {"good": first, "warning": second}.get(_beside(first, second.value)[1])


def _cell(score: Score | None, best: Score | None) -> ScoreCell:
    if score is None:
        return ScoreCell("–")
    baseline = "" if score.baseline is None else f"{score.baseline_name}: {figure(score.baseline, score.unit)}"
    return ScoreCell(figure(score.value, score.unit), baseline, score is best)


def _is_level(one: float, other: float) -> bool:
    return abs(one - other) <= _LEVEL * abs(other)


def _beside(score: Score, other: float) -> tuple[str, str]:
    if _is_level(score.value, other):
        return "level with its baseline", ""
    is_better = (score.value > other) == score.higher_is_better
    return ("beats its baseline", "good") if is_better else ("worse than its baseline", "warning")
