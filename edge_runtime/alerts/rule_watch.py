"""Holds results against one of the site's rules."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from edge_runtime.bundle.alert_settings import Rule
from edge_runtime.tasks.results import Concern, Result
from edge_runtime.times import micros, to_instant, zone

RULE = "rule/"
_ONLY_WHEN_NEEDED = "fill"
"""For this task a step with no result is an answer too: nothing is being estimated."""


class RuleWatch:
    """Raises a concern while a task's results meet the rule. It is judged only when there is a result."""

    def __init__(self, rule: Rule, timezone: str) -> None:
        self._rule = rule
        self._zone = zone(timezone)
        self._hours = rule.hours()
        self._holds: dict[str, bool] = {}

    def key(self, subject: str) -> str:
        return RULE + self._rule.name + (f"/{subject}" if subject else "")

    def concerns(self, results: Iterable[Result], steps: Iterable[int] = ()) -> Iterator[Concern]:
        """`steps` are the times of those that closed while the results were made."""
        rule = self._rule
        answers = list(self._answers(results))
        if rule.task == _ONLY_WHEN_NEEDED:
            given = {instant: met for _, instant, met in answers}
            answers = [("", instant, given.get(instant)) for instant in steps]
        for subject, instant, met in answers:
            if self._holds.get(subject) == (met is not None):
                continue
            self._holds[subject] = met is not None
            sensor = subject or rule.sensor
            about = f" of {sensor}" if sensor else ""
            yield Concern(
                key=self.key(subject),
                time=instant,
                active=met is not None,
                message=rule.message or f"{rule.name}: the {rule.task} {rule.field}{about} is {met}.",
                severity=rule.severity,
                sensors=(sensor,) if sensor else (),
                seen={sensor or rule.field: met} if isinstance(met, float) else {},
                open_after=micros(rule.lasting),
                clear_after=micros(rule.clear_after),
            )

    def _answers(self, results: Iterable[Result]) -> Iterator[tuple[str, int, object]]:
        """The subject and time of each result of the rule's task, and what in it meets the rule."""
        rule = self._rule
        for result in results:
            if result.task == rule.task:
                counts = self._is_about_its_sensor(result) and self._in_hours(result.time)
                met = self._first_met(getattr(result, rule.field, None)) if counts else None
                yield result.subject(), to_instant(result.time), met

    def _is_about_its_sensor(self, result: Result) -> bool:
        sensor = self._rule.sensor
        subject = result.subject()
        return not sensor or sensor in ([subject] if subject else getattr(result, "sensors", [sensor]))

    def _in_hours(self, moment: datetime) -> bool:
        if self._hours is None:
            return True
        start, end = self._hours
        now = moment.astimezone(self._zone).time()
        return start <= now < end if start <= end else now >= start or now < end

    def _first_met(self, value: object) -> object:
        """The first value in a field, which may be a table or a list, that meets the rule; or None."""
        rule = self._rule
        if isinstance(value, dict):
            value = value.get(rule.sensor) if rule.sensor else list(value.values())
        if isinstance(value, list | tuple):
            return next((met for met in map(self._first_met, value) if met is not None), None)
        if rule.equals is not None:
            return value if str(value).casefold() == str(rule.equals).casefold() else None
        if not isinstance(value, int | float):
            return None
        return float(value) if rule.is_beyond(value) else None
