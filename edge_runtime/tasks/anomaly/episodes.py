"""Follows alarms from their onset to the readings that show them to be over. Time alone ends none.

An episode is the changes of a few sensors that began together. Any other change opens an episode of its own, also on a
sensor whose earlier change has settled.
"""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from edge_runtime.expectation.model import RECENT_STEPS, Expectation
from edge_runtime.tasks.anomaly.changes import FreshChange, SensorChange, SettledChange
from edge_runtime.tasks.anomaly.checks import Checks
from edge_runtime.tasks.anomaly.displacement import ALONE, LATELY, TOGETHER, Positions
from edge_runtime.tasks.anomaly.keys import ConcernKeys
from edge_runtime.tasks.anomaly.links import Links
from edge_runtime.tasks.anomaly.spec import ABOUT_TIME, CRITICAL, Kind, Spec
from edge_runtime.tasks.anomaly.tuning import TUNING
from edge_runtime.times import HOUR, MINUTE, NEVER, micros

_RETURN_STEPS = 3
"""A baseline is shifted back by where its sensor stood in so many steps."""


@dataclass(slots=True)
class AnomalyEpisode:
    """What one concern is about."""

    key: str
    since: int
    before: NDArray[np.float64]
    """Where every sensor stood before it began, as `Positions.before` gives it."""
    fresh: list[FreshChange] = field(default_factory=list)
    settled: list[SettledChange] = field(default_factory=list)
    critical: bool = False
    """Its score has been high enough for that."""
    evidence: float = 0.0
    """The sum of its highest scores, over the steps in which they were 1 or more. Under 1 it is no concern yet."""
    told: tuple | None = None
    """What was last said of it."""
    peak: float = 0.0
    """Its highest score."""
    lead_in: int = 0
    """For how long its first sensor had been on its way when it alarmed."""
    is_gross: bool = False
    """It is `critical`, and a reading stands far outside all that is usual for its sensor."""
    kin_lean: bool = False
    """Sensors of its first one's quantity have begun to go the same way."""

    def lasting(self, time: int) -> list[SensorChange]:
        """The changes that are not over at that time, the first one first."""
        fresh = [change for change in self.fresh if change.troubled]
        return [*fresh, *(change for change in self.settled if change.ended is None or change.ended > time)]

    @property
    def changes(self) -> list[SensorChange]:
        return [*self.fresh, *self.settled]

    @property
    def shared(self) -> bool:
        return any(change.view == TOGETHER for change in self.changes)


class EpisodeTracker:
    """Call `discount`, then `follow`, on each run of steps, and `end_block` between blocks."""

    def __init__(self, spec: Spec, checks: Checks, model: Expectation, keys: ConcernKeys) -> None:
        self.open: dict[str, AnomalyEpisode] = {}
        self.accepted: list[SettledChange] = []
        """Changes that a person has accepted, for as long as they keep a channel high."""
        self._checks = checks
        self._model = model
        self._keys = keys
        self._links = Links(checks, model)
        self._accept_after = np.where(
            checks.wanders, *(micros(each) or NEVER for each in (spec.accept_after, spec.steady_accept_after))
        )
        self._clear_after = micros(spec.clear_after)
        self._evidence_needed = min(TUNING.evidence, max(1, TUNING.doubt_minutes * MINUTE / model.step))
        self._day = micros(spec.day)
        self._retell_every = max(MINUTE, min(TUNING.retell_steps * model.step, HOUR))

    def settled_changes(self) -> list[SettledChange]:
        return [*(change for episode in self.open.values() for change in episode.settled), *self.accepted]

    def alarmed(self) -> NDArray[np.bool_]:
        """The columns with a fresh change."""
        alarmed = np.zeros(len(self._checks.sensors), bool)
        alarmed[[each.column for episode in self.open.values() for each in episode.fresh if each.troubled]] = True
        return alarmed

    def claimed(self) -> NDArray[np.bool_]:
        """The channels that a settled change keeps high."""
        claimed = np.zeros(len(self._checks.kind), bool)
        for change in self.settled_changes():
            claimed[self._checks.channels_of(change.column)] |= change.claimed > 0
        return claimed

    def discount(self, time: NDArray, deviation: NDArray, judged: NDArray, positions: Positions) -> NDArray[np.bool_]:
        """Takes what settled changes explain out of `deviation`. Marks the (rows, columns) that they mute wholly."""
        muted = np.zeros(judged.shape, bool)
        for change in self.settled_changes():
            channels = self._checks.channels_of(change.column)
            column = change.column
            about_time = self._checks.about_time[channels]
            muted[:, column] |= change.take(time, deviation[:, channels], about_time, judged[:, column], positions)
        return muted

    def follow(
        self,
        time: NDArray[np.int64],
        score: NDArray,
        deviation: NDArray,
        excused: NDArray[np.bool_],
        positions: Positions,
        onset: NDArray[np.int64],
    ) -> Iterator[tuple[int, AnomalyEpisode]]:
        """Gives the row and the episode whenever there is news of one, and puts in `onset` since when sensors alarm.

        `score`, `excused` and `onset` are (rows, columns). A score is NaN where its sensor is not judged.
        """
        alarms = score >= 1
        busy = np.asarray(alarms.any(axis=1))
        busy[0] |= any(episode.told is None for episode in self.open.values())
        busy |= np.isin(time, [change.ended for change in self.settled_changes() if change.ended is not None])
        busy |= bool(self.open) & (time % self._retell_every < self._model.step)
        following = any(episode.fresh for episode in self.open.values())
        for row, instant in enumerate(time.tolist()):
            if not (following or busy[row]):
                continue
            owned = {change.column for episode in self.open.values() for change in episode.fresh}
            for column in sorted(np.flatnonzero(alarms[row]).tolist(), key=lambda each: -round(score[row, each], 3)):
                if column not in owned:
                    self._begin(instant, row, column, deviation[row], positions, owned)
            for episode in list(self.open.values()):
                if episode.fresh and instant - episode.since <= TUNING.spreading_steps * self._model.step:
                    self._gather(episode, instant, row, positions, owned)
                self._advance(episode, instant, row, score[row], excused[row], positions)
                for change in episode.fresh:
                    onset[row, change.column] = change.since if change.troubled else NEVER
                if self._has_news(episode, instant):
                    yield row, episode
                if not (episode.fresh or episode.settled):
                    del self.open[episode.key]
            following = any(episode.fresh for episode in self.open.values())

    def end_block(self, time: int) -> None:
        """Settles what has alarmed for long enough, and has every open episode told again with new figures."""
        self._undo_returned(time)
        for change in self.settled_changes():
            change.end_block(time)
        self.accepted = [change for change in self.accepted if change.ended is None]
        for episode in list(self.open.values()):
            episode.settled = [change for change in episode.settled if change.ended is None]
            troubled = [change for change in episode.fresh if change.troubled]
            if (
                troubled
                and episode.evidence >= 1
                and time - episode.since >= self._accept_after[[change.column for change in troubled]].max()
            ):
                episode.settled += self._settle(troubled, time)
                episode.fresh = []
            if episode.lasting(time):
                episode.told = None
            elif not episode.fresh:
                del self.open[episode.key]

    def accept(self, columns: set[int], keys: Collection[str] | None, time: int) -> None:
        """Takes these sensors as they are now for normal."""
        taken = self._take_out(columns, keys, time)
        settled = [change for change in taken if isinstance(change, SettledChange)]
        settled += self._settle([change for change in taken if isinstance(change, FreshChange)], time)
        for change in settled:
            change.size = 0.0  # the way back is a change like any other
        self.accepted += settled

    def drop(self, columns: set[int], time: int) -> set[int]:
        """Ends these sensors' changes, and moves no baseline. Gives the columns that had a fresh one."""
        taken = self._take_out(columns, None, time)
        self.accepted += [change for change in taken if isinstance(change, SettledChange)]
        return {change.column for change in taken if isinstance(change, FreshChange)}

    def _take_out(self, columns: set[int], keys: Collection[str] | None, time: int) -> list[SensorChange]:
        """Gives those of the changes that are not over."""
        taken = []
        for episode in list(self.open.values()):
            if (keys is None or episode.key in keys) and any(each.column in columns for each in episode.changes):
                taken += [change for change in episode.lasting(time) if change.column in columns]
                episode.fresh = [change for change in episode.fresh if change.column not in columns]
                episode.settled = [change for change in episode.settled if change.column not in columns]
                episode.told = None
                if not episode.lasting(time):
                    del self.open[episode.key]
        return taken

    def _begin(
        self, time: int, row: int, column: int, deviation: NDArray, positions: Positions, owned: set[int]
    ) -> None:
        """Puts a sensor that has gone into alarm into an episode, and into `owned`."""
        owned.add(column)
        if episode := self._episode_to_join(time, row, column, positions):
            view = TOGETHER if episode.shared else ALONE
            young = time - episode.since <= TUNING.spreading_steps * self._model.step
            before = episode.before if young or episode.shared else positions.before(row)
            episode.fresh.append(FreshChange(column, time, view, float(before[view, column])))
            return
        before = positions.before(row)
        episode = AnomalyEpisode("", time, before, [FreshChange(column, time, ALONE, float(before[ALONE, column]))])
        episode.lead_in = positions.steps_on_its_way(row, column) * self._model.step
        self._gather(episode, time, row, positions, owned)
        channels = self._checks.channels_of(column)
        kind = Kind(self._checks.kind[channels][np.abs(deviation[channels]).argmax()])
        if kind in ABOUT_TIME:  # these have waited already, or are over in a step
            episode.evidence = 1.0
        episode.key = self._keys.free(column, episode.shared, kind == Kind.ALL_QUIET, self.open)
        if episode.key in self.open:  # with every key in use, the newest episode goes on in this one
            episode.fresh += self.open[episode.key].fresh
            episode.settled = self.open[episode.key].settled
            episode.evidence = self.open[episode.key].evidence
        self.open[episode.key] = episode

    def _episode_to_join(self, time: int, row: int, column: int, positions: Positions) -> AnomalyEpisode | None:
        for episode in self.open.values():
            age = (time - episode.since) // self._model.step
            others = [change.column for change in episode.fresh]
            if not others or self._checks.group[others[0]] != self._checks.group[column]:
                continue
            if age <= TUNING.together_steps:
                return episode
            is_linked = self._links.between([column], others)
            moves = positions.now[row, TOGETHER] - episode.before[LATELY]
            is_kin = column in self._links.kin[others[0]]
            is_kin = is_kin and (episode.shared or is_linked or self._links.kin_lean_with(column, moves))
            if is_kin and age <= TUNING.spreading_steps and self._links.moved_alike(others[0], np.array(column), moves):
                return episode
            # What a change has pushed aside springs back when it ends.
            ending = any(change.is_ending(row, positions) for change in episode.fresh)
            if is_kin and episode.shared and ending:
                return episode
            if not is_linked:
                continue
            if (
                age <= (TUNING.spreading_steps if episode.shared else TUNING.linked_steps)
                or ending
                or positions.is_dragged(row, column)
                or column in self._links.moved_with(others[0], moves)
            ):
                return episode
        return None

    def _gather(self, episode: AnomalyEpisode, time: int, row: int, positions: Positions, owned: set[int]) -> None:
        """If other sensors have moved with its first one, the change is shared, and they are all part of it."""
        if not any(each.alarming for each in episode.fresh):
            return
        leader = episode.fresh[0].column
        moves = positions.now[row, TOGETHER] - episode.before[LATELY]
        episode.kin_lean = self._links.kin_lean_with(leader, moves)
        if not (together := self._links.moved_with(leader, moves)):
            return
        newcomers = [column for column in together if column not in owned]
        owned.update(newcomers)
        episode.fresh += [FreshChange(column, time, ALONE, np.nan, alarming=False) for column in newcomers]
        for change in episode.fresh:
            if change is episode.fresh[0] or change.column in together:
                change.share(float(episode.before[TOGETHER, change.column]), row, positions)

    def _advance(
        self, episode: AnomalyEpisode, time: int, row: int, score: NDArray, excused: NDArray, positions: Positions
    ) -> None:
        for change in episode.fresh:
            change.follow(time, row, float(score[change.column]), bool(excused[change.column]), positions)
        top = max((score[change.column] for change in episode.fresh if score[change.column] >= 1), default=0.0)
        episode.peak = max(episode.peak, float(top))
        episode.critical |= bool(top >= CRITICAL)
        if episode.evidence < 1:
            far = TUNING.plain_spreads * positions.spread[row]
            stands_far_off = any(each.alarming and abs(each.size) >= far[each.column] for each in episode.fresh)
            episode.evidence += 1 if top >= TUNING.plain_score or stands_far_off else float(top) / self._evidence_needed
        if episode.evidence < 1 and not any(change.alarming for change in episode.fresh):
            for change in episode.fresh:  # a blip is not followed up
                change.size = 0.0
        recent = [change for change in episode.fresh if time - change.troubled_at <= self._clear_after]
        if recent and recent[0] is not episode.fresh[0]:  # the first is the likeliest cause, even if it comes and goes
            recent.insert(0, episode.fresh[0])
        episode.fresh = recent

    def _has_news(self, episode: AnomalyEpisode, time: int) -> bool:
        if episode.evidence < 1:
            return False
        columns = tuple(sorted(change.column for change in episode.lasting(time)))
        strength = int(math.log(max(episode.peak, 1), TUNING.retell_growth))
        gist = (columns, episode.shared, episode.critical, strength, time // self._retell_every) if columns else ()
        news = gist != episode.told
        episode.told = gist
        return news

    def _settle(self, changes: list[FreshChange], time: int) -> list[SettledChange]:
        """Only a sensor that stands elsewhere gets a new baseline. One that is merely restless keeps its own."""
        displaced = [change for change in changes if change.size]
        steps = min([RECENT_STEPS, *(1 + (time - change.since) // self._model.step for change in displaced)])
        shifts = self._rebase([change.column for change in displaced], time, steps)
        settled = []
        for change in changes:
            column = change.column
            channels = self._checks.channels_of(change.column)
            member = self._model.spec.members[self._checks.members[column]] if self._checks.is_track[column] else None
            block = self._model.block if member else 0
            made = SettledChange(
                column=column,
                view=change.view,
                before=change.before,
                size=change.size,
                claimed=np.zeros(channels.stop - channels.start, np.float32),
                adjusting_until=time + max(block, self._model.step),
                calm_needed=block,
                standing_at=time,
                shift=shifts.get(column, 0.0),
                returns_until=time + TUNING.returns_within_days * self._day if member and member.wanders else NEVER,
            )
            settled.append(made)
            if change.size:
                self._model.shifts[self._checks.members[column]] += made.shift
        return settled

    def _undo_returned(self, time: int) -> None:
        returned = [change for change in self.settled_changes() if change.returned]
        self._rebase(sorted({change.column for change in returned}), time, _RETURN_STEPS)
        for change in returned:
            self._model.shifts[self._checks.members[change.column]] -= change.shift
            change.returned = False

    def _rebase(self, columns: list[int], time: int, steps: int) -> dict[int, float]:
        if not columns:
            return {}
        self._checks.features.rebased_at[self._checks.sensors[columns]] = time
        return dict(
            zip(columns, self._model.rebase(self._checks.members[columns].tolist(), steps).tolist(), strict=True)
        )
