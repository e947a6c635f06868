"""Thresholds follow each check's daily peaks, so what keeps coming back stops alarming as the seasons turn.

Each side of each channel keeps a moving mean and variance of its daily peaks. Its threshold lies a margin of standard
deviations above that mean: far out where peaks are erratic, and close where they are regular. At first it is the
trained one. A peak counts only once it is over, and not at all if it lasted, so nothing gets used to a lasting fault.
While a sensor is in alarm its thresholds stand still.

It fails on a brief fault that returns day after day, which it comes to take for a habit.
"""

import numpy as np
from numpy.typing import NDArray

from edge_runtime.tasks.anomaly.checks import Checks
from edge_runtime.tasks.anomaly.hours import RestlessHours
from edge_runtime.tasks.anomaly.spec import CRITICAL, RELEASE, Kind, Spec
from edge_runtime.tasks.anomaly.tuning import TUNING
from edge_runtime.times import NEVER, micros

_LEAST_HEARD = 0.5


class Habituation:
    """Arrays are (2, channels), for deviations upwards and downwards, where 1 is the trained threshold."""

    def __init__(self, spec: Spec, checks: Checks, step: int) -> None:
        self._checks = checks
        self.hours = RestlessHours(spec, checks, step)
        self._adapts = ~checks.about_time & (spec.accept_after > 0)
        self._joint = np.flatnonzero(checks.kind == Kind.JOINT)
        self._margin = np.where(checks.kind == Kind.JOINT, spec.joint_margin, spec.margin)
        self._lowest = spec.lowest
        self._day = micros(spec.day)
        self._day_steps = self._day / step
        self.mean = checks.usual_peak.astype(np.float64)
        self.variance = ((1 - self.mean) / self._margin) ** 2
        self.days = np.full(len(checks.kind), TUNING.trained_days)
        self.days_since_outlier = np.full(self.mean.shape, float(TUNING.memory_days))
        self.days_since_near = np.zeros(self.mean.shape)
        """Since a peak last came near its threshold."""
        self.today = np.zeros(self.mean.shape)
        self.pending = np.zeros(self.mean.shape)
        """The highest that counts today, and the peak of an excursion that is not over yet."""
        self.high_steps = np.zeros(len(checks.kind))
        self.judged_steps = np.zeros(len(checks.kind))
        """How long that excursion has been, and in how many of today's steps the channel was judged."""
        self.thresholds = np.ones(self.mean.shape, np.float32)
        self._set_usual()
        self.alarm_steps = np.zeros(len(checks.sensors))
        self.alarm_days = np.zeros(len(checks.sensors))
        self.last_alarm = np.full(len(checks.sensors), -NEVER)
        """By column: how long its alarm has been, on how many recent days it had one, and when the last one ended."""
        self._is_high = np.zeros(len(checks.kind), bool)

    def felt(self, clock: NDArray[np.int64], deviation: NDArray) -> NDArray[np.float32]:
        """(rows, channels) deviations on one scale: 0.5 is a day's usual peak, and 1 the present threshold."""
        deviation = self.hours.weighed(clock, deviation, self.thresholds)
        down = deviation < 0
        threshold, usual = (np.where(down, each[1], each[0]) for each in (self.thresholds, self._usual))
        size = np.abs(deviation) / threshold
        tent = np.minimum(size / usual, (1 - size) / (1 - usual))
        return np.copysign(size + (0.5 - usual) * np.maximum(tent, 0), deviation)

    def observe(
        self, clock: NDArray[np.int64], deviation: NDArray, felt: NDArray, judged: NDArray[np.bool_], alarmed: NDArray
    ) -> None:
        """`alarmed` is (rows, columns), and the others are (rows, channels)."""
        self.alarm_steps += alarmed.sum(axis=0)
        self.hours.observe(clock, deviation, judged, alarmed)
        deviation = self.hours.weighed(clock, deviation, self.thresholds) * judged
        np.maximum(self.pending, [deviation.max(axis=0), -deviation.min(axis=0)], out=self.pending)
        high = np.abs(felt) >= RELEASE
        self.high_steps += high.sum(axis=0)
        self.judged_steps += (judged & ~high).sum(axis=0)
        self._is_high = high[-1]

    def end_block(self, last: int, following: int, alarmed: NDArray[np.bool_]) -> None:
        """`last` is the block's last step and `following` the next one's first. `alarmed` is by column."""
        self.hours.end_block()
        was_an_incident, is_a_habit = self._end_alarms(last, alarmed)
        column = self._checks.column
        self.pending *= ~was_an_incident[column]
        self._end_excursions(over=~self._is_high & ~alarmed[column], is_a_habit=is_a_habit[column])
        if last // self._day != following // self._day:
            self._end_day()
        lowest = np.maximum(TUNING.headroom * self.mean, self._lowest)
        wanted = np.maximum(self.mean + self._margin * np.sqrt(self.variance), lowest)
        self.thresholds = np.where(self._adapts & ~alarmed[column], wanted, self.thresholds).astype(np.float32)
        self._set_usual()

    def table(self) -> NDArray[np.float32]:
        """All that it knows of each channel, as (rows, channels)."""
        return np.vstack(self._parts(), dtype=np.float32)

    def set_table(self, table: NDArray[np.float32]) -> None:
        for part in map(np.atleast_2d, self._parts()):
            part[:], table = np.split(table, [len(part)])
        self._set_usual()

    def _parts(self) -> list[NDArray]:
        return [
            self.mean,
            self.variance,
            self.thresholds,
            self.today,
            self.pending,
            self.days_since_outlier,
            self.days_since_near,
            self.days,
            self.high_steps,
            self.judged_steps,
            self._is_high,
        ]

    def _set_usual(self) -> None:
        usual = np.where(self._adapts, self.mean / self.thresholds, 0.6)
        self._usual = usual.clip(np.where(self._checks.kind == Kind.SHAPE, 0.01, 0.2), 0.8).astype(np.float32)

    def _end_alarms(self, time: int, alarmed: NDArray[np.bool_]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Of the columns whose alarm has just ended: where it was long and rare, and where it is a habit."""
        ended = (self.alarm_steps > 0) & ~alarmed
        recurs = time - self.last_alarm < TUNING.recurs_within_days * self._day
        was_an_incident = ended & ~recurs & (self.alarm_steps > TUNING.lasting_days * self._day_steps)
        another_day = time // self._day != self.last_alarm // self._day
        self.alarm_days[ended] = (self.alarm_days * recurs + another_day)[ended]
        self.last_alarm[ended] = time
        self.alarm_steps[ended] = 0
        return was_an_incident, ended & (self.alarm_days >= TUNING.habit_days)

    def _end_excursions(self, over: NDArray[np.bool_], is_a_habit: NDArray[np.bool_]) -> None:
        """Counts the peaks of the channels that have come down, unless they were long or gross."""
        counts = over & (self.high_steps <= TUNING.lasting_days * self._day_steps + self._checks.span)
        gross = CRITICAL * self.thresholds
        peak = np.minimum(self.pending, TUNING.ratchet * self.thresholds) * (self.pending < gross)
        np.maximum(self.today, peak * counts, out=self.today)
        above_the_habit = np.minimum(TUNING.above_a_habit * self.pending, gross)
        deviation_needed = (above_the_habit - self.mean).clip(min=0) / self._margin
        self.variance = np.maximum(self.variance, (is_a_habit & counts) * deviation_needed**2)
        self.pending *= ~over
        self.high_steps *= ~over

    def _end_day(self) -> None:
        # Which sensor carries a group's joint deviation is chance, so they all learn its peak.
        group = self._checks.group[self._checks.column[self._joint]]
        for number in np.unique(group):
            joint = self._joint[group == number]
            self.today[:, joint] = self.today[:, joint].max(axis=1, keepdims=True)
        counts = (self.judged_steps >= _LEAST_HEARD * self._day_steps) | (self.today >= self.thresholds).any(axis=0)
        self.days = np.minimum(self.days + counts, TUNING.memory_days)
        outlier = self.mean + TUNING.outlier * np.sqrt(self.variance)
        stands_out = self.today > outlier
        lone = stands_out & (self.days_since_outlier > TUNING.recurs_within_days)
        self.days_since_outlier = np.where(stands_out, 1, self.days_since_outlier + counts)
        off = np.where(lone, outlier, self.today) - self.mean
        self.mean += off * counts / self.days
        self.variance += (off**2 - self.variance) * counts / self.days
        self._forget_habits(counts)
        self.today[:] = 0
        self.judged_steps[:] = 0

    def _forget_habits(self, heard: NDArray[np.bool_]) -> None:
        """A raised threshold that nothing comes near any more falls quickly, or a bad week would deafen for months."""
        near = self.today >= TUNING.near * self.thresholds
        self.days_since_near = np.where(near, 0, self.days_since_near + heard)
        forgets = heard & (self.days_since_near > TUNING.habit_lasts_days) & (self.thresholds > TUNING.raised)
        self.variance *= np.where(forgets, TUNING.forgetting**2, 1)
