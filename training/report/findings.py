"""What is wrong with a history, in plain words and with what to do about it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import ceil

from edge_runtime.bundle.manifest import Manifest
from edge_runtime.times import SECOND, WEEK, spoken
from training.core.holes import Span, time_with_data
from training.report.drawing import Pen
from training.report.health import Health, OddReadings, SensorHealth

# These are judgements of what a reader should be told. They were not fitted to any data set.
_OFTEN_MISSING = 0.05
_LONG_GAP_STEPS = 24
_LONG_GAP_SHARE = 0.001
_OFTEN_OUTSIDE = 0.2
_NAMED = 8


@dataclass(frozen=True)
class HistoryFlaw:
    """One kind of flaw, and where it was found."""

    problem: str
    cases: list[str]
    remedy: str

    def __str__(self) -> str:
        more = len(self.cases) - _NAMED
        return f"{self.problem}: {'; '.join(self.cases[:_NAMED])}{f'; and {more} more' if more > 0 else ''}."


def findings(health: Health, pen: Pen, trained: Manifest | None = None) -> list[HistoryFlaw]:
    """The gravest first. `trained` is the manifest of a bundle that was trained on this very history."""
    found = list(_of_sensors(health, pen))
    holes = sorted(health.holes, key=lambda hole: hole[0] - hole[1])
    found.append(HistoryFlaw("No sensor reported", [_when(hole, pen) for hole in holes], "No rate counts that time."))
    if trained:
        found += _of_training(health, trained)
    return [finding for finding in found if finding.cases]


def _of_sensors(health: Health, pen: Pen) -> Iterator[HistoryFlaw]:
    sensors = [each for each in health.sensors if not each.sensor.ignored]
    heard = [each for each in sensors if each.is_heard]
    long_gap = max(_LONG_GAP_STEPS * health.step, _LONG_GAP_SHARE * (health.end - health.start))

    def cases(detail: Callable[[SensorHealth], str | None]) -> list[str]:
        worst_first = sorted(heard, key=lambda each: -each.missing_share)
        return [f"{each.sensor.name} {said}" for each in worst_first if (said := detail(each))]

    def without_value(each: SensorHealth) -> str | None:
        if each.longest_gap and each.longest_gap[1] - each.longest_gap[0] >= long_gap:
            return f"{_when(each.longest_gap, pen)}, and {_share(each.missing_share)} of the time in all"
        return f"for {_share(each.missing_share)} of the time" if each.missing_share > _OFTEN_MISSING else None

    unheard = [each.sensor.name for each in sensors if not each.is_heard]
    yield HistoryFlaw("No readings at all", unheard, "Check the names, or the sensors.")
    frozen = cases(
        lambda each: _when(each.longest_freeze, pen) if each.longest_freeze and not each.is_constant else None
    )
    yield HistoryFlaw("Frozen at one value", frozen, "Check the battery or the probe.")
    codes = cases(lambda each: _sends(each.error_codes))
    yield HistoryFlaw("Error codes in place of readings", codes, "The models do not see them. Check the wiring.")
    remedy = "If those are error codes, list them in `history.missing`, or give the sensor a `valid` range."
    yield HistoryFlaw("Readings far from all others", cases(lambda each: _sends(each.suspect)), remedy)
    silent = [each.sensor.name for each in heard if each.is_silent_at_end]
    yield HistoryFlaw("Silent at the end of the history", silent, "Check that it still works, or set `ignore`.")
    yield HistoryFlaw("Without a value", cases(without_value), "Check its link, or its `max_age`.")
    constant = [each.sensor.name for each in heard if each.is_constant]
    yield HistoryFlaw("Always the same value", constant, "Check that it works, or set `ignore`.")
    outside = cases(lambda each: f"({_share(each.outside_share)})" if each.outside_share > _OFTEN_OUTSIDE else None)
    yield HistoryFlaw("Often far outside the range that was trained on", outside, "If that is normal now, train again.")


def _of_training(health: Health, manifest: Manifest) -> Iterator[HistoryFlaw]:
    frozen = tuple(f"{each.sensor.name} is stuck " for each in health.sensors if each.longest_freeze)
    notes = manifest.expectation.notes if manifest.expectation else []
    left_out = [note.partition("; ")[0] for note in notes if "like a fault" in note and not note.startswith(frozen)]
    yield HistoryFlaw("Looks like a fault, and was not learned as normal", left_out, "Check what happened then.")
    length = time_with_data(health.holes, health.start, health.end)
    short = [f"only {spoken(length / SECOND)} with data"] if length < 0.95 * WEEK else []
    yield HistoryFlaw(
        "A short history", short, "What happens once a week will look unusual. Train again when there is more."
    )


def _when(span: Span, pen: Pen) -> str:
    return f"for {spoken((span[1] - span[0]) / SECOND)} from {pen.minute(span[0])}"


def _sends(odd: OddReadings | None) -> str | None:
    return f"sends {odd.example:.6g} in {_share(odd.share)} of its readings" if odd else None


def _share(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else f"up to {ceil(1000 * share) / 10:g}%"
