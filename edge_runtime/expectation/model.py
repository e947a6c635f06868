"""Runs the expectation model over steps, and keeps the little that it learns on the gateway."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.angles import full_turns, on_the_dial, shorter_way
from edge_runtime.data.history import History
from edge_runtime.expectation import NAME
from edge_runtime.expectation.baselines import Baselines
from edge_runtime.expectation.comparison import Comparison, Expected
from edge_runtime.expectation.holes import Holes
from edge_runtime.expectation.inputs import Standardiser
from edge_runtime.expectation.profile import Profile, clock_terms
from edge_runtime.expectation.relations import Relations, no_relations
from edge_runtime.expectation.rounding import Rounding
from edge_runtime.expectation.seasons import SharedDrift
from edge_runtime.expectation.spec import PAST_STEPS, ModelledSensor, Spec
from edge_runtime.expectation.stillness import Stillness
from edge_runtime.expectation.tuning import TUNING
from edge_runtime.settings import typed
from edge_runtime.stream.local_clock import time_of_week
from edge_runtime.stream.step_grid import all_steps
from edge_runtime.stream.steps import Steps
from edge_runtime.stream.windows import Windows
from edge_runtime.times import NEVER, micros

RECENT_STEPS = 24
_CELLS_AT_ONCE = 2**13

ExpectedOf = Callable[[NDArray, NDArray[np.int64] | None], NDArray[np.float32]]


class Expectation:
    """Give it `blocks` one at a time: `compare`, let the tasks judge, and then `learn`.

    It fails where two lone twins disagree, as it cannot tell which is lying, and on relations that training never saw.
    """

    def __init__(self, bundle: Bundle) -> None:
        manifest = bundle.manifest
        assert manifest.expectation
        self.spec = spec = typed(manifest.expectation.spec, Spec, "manifest.json", "expectation.spec")
        self.sensors = manifest.sensors
        self.step = micros(manifest.step)
        self.timezone = manifest.timezone
        self.inputs = Standardiser(spec, manifest.sensors, self.step)
        self.holes = Holes(manifest.sensors, spec.longest_quiet, self.step)
        self.member_of = {member.sensor: column for column, member in enumerate(spec.members)}
        self.block = spec.block * self.step
        self.relations = Relations(spec.members, no_relations(len(spec.members)) | bundle.arrays)
        level = np.array([each.baseline for each in spec.members])
        rate = np.array([each.rate for each in spec.members])
        self._step_reach = np.array([each.step_spread for each in spec.members])
        self.baselines = Baselines(level, rate, spec.block, self.relations)
        self.step_offsets = Baselines(0 * level, rate, spec.block)
        """The estimate of a change works on readings, not departures. These take the seasons out of its errors."""
        self.shifts = np.zeros(len(spec.members))
        """The sum of each sensor's settled changes."""
        kinds = np.array([manifest.sensors[each.sensor].kind for each in spec.members])
        self.stillness = Stillness(spec.members, kinds == "measurement", manifest.step)
        self.distrusted = np.zeros(len(spec.members), bool)
        self.troubled = self.distrusted
        """The members that inform no other in this block, and those that will not in the next."""
        self.trained_on = manifest.trained_on
        self.time = manifest.trained_on[1] if manifest.trained_on else -NEVER
        """Of the last step that the baselines hold."""
        self.repeats_until = -NEVER
        self._judged = np.isin(kinds, ("measurement", "counter"))
        self.shared_drift = SharedDrift(spec.members, self.relations, self._judged)
        self._graph = bundle.graph(NAME) if bundle.has_graph(NAME) else None
        self.wanders = np.array([each.wanders for each in spec.members], bool)
        self.profile = Profile(
            bundle.arrays.get(f"{NAME}.profile", np.zeros((1, 1, len(rate)), np.float32)),
            self.wanders & (rate > 0),
            self.step,
        )
        self._turns = full_turns(self.sensors)
        below_zero = np.array([bool(each.usual and each.usual[0] < 0) for each in self.sensors])
        self._dial_start = -self._turns / 2 * below_zero
        self._rounding = Rounding(spec.members)
        self._changes = Windows(PAST_STEPS, (len(spec.members),))
        self._recent_rows = Windows(RECENT_STEPS, (2, len(spec.members)))
        self._recent = np.zeros((1, 2, len(spec.members)), np.float32)
        """The last departures, with estimates for those that are missing, and the last residuals."""
        self._last_profile = np.zeros((1, len(spec.members)), np.float32)

    def member(self, sensor: int) -> ModelledSensor:
        return self.spec.members[self.member_of[sensor]]

    def blocks(self, steps: Steps) -> Iterator[Steps]:
        """Cuts steps where a block ends, and where the repeated ones do."""
        if len(steps) == 1:
            yield steps
            return
        piece = steps.time // self.block + (steps.time > self.repeats_until)
        piece += np.arange(len(steps)) // max(16, _CELLS_AT_ONCE // len(self.sensors))
        for start, stop in pairwise([0, *(np.flatnonzero(np.diff(piece)) + 1).tolist(), len(steps)]):
            yield steps[start:stop]

    def opens_block(self, steps: Steps) -> bool:
        first = int(steps.time[0])
        return first > self.repeats_until and first // self.block != self.time // self.block

    def compare(self, steps: Steps) -> Comparison:
        is_repeat = int(steps.time[0]) <= self.repeats_until
        if self.opens_block(steps):
            self._open_block(int(steps.time[0]))
        given = self.inputs.push(steps)
        baseline = self.baselines.level
        clock = time_of_week(steps.time, self.timezone)
        profile = self.profile.at(clock)
        profile_change = profile - np.concatenate([self._last_profile, profile[:-1]])
        self._last_profile = profile[-1:]
        departure = self._departure(given.reading, baseline + profile)
        stillness, wakes = self._stillness(given.value, is_repeat)
        given.change[wakes] = np.nan  # what happened while it had stopped was no jump
        found = self._run(
            departure,
            distrusted=self.distrusted | (stillness >= 1),
            changes=self._changes.push(given.change),
            profile_change=profile_change,
            usual=(baseline - self.shifts + profile).astype(np.float32),
            step_offset=np.tile(self.step_offsets.level.astype(np.float32), (len(steps), 1)),
            clock=clock_terms(clock),
        )
        filled = np.where(np.isnan(departure), found["estimate"], departure)
        recent = self._recent_rows.extend(np.stack([filled, departure - found["estimate"]], axis=1))
        self._recent = recent[-RECENT_STEPS:]
        unknown = np.full(departure.shape, np.nan, np.float32)
        spread = found["spread"]
        step_spread = found.get("step_spread", unknown)
        if (rounding := self._rounding.push(given.value, given.change)) is not None:
            felt = np.maximum(rounding, rounding[:, self.relations.neighbours].max(axis=2)).astype(np.float32)
            spread = np.hypot(spread, felt / 2)
            step_spread = np.hypot(step_spread, felt)
        return Comparison(
            steps=steps,
            is_repeat=is_repeat,
            restarts=given.restarts,
            machine=given.machine,
            reading=(departure + baseline + profile).astype(np.float32) if self.inputs.turns.any() else given.reading,
            change=given.change,
            baseline=baseline,
            unshared=self.baselines.unshared(),
            tolerance=np.sqrt(1 + self.baselines.uncertainty),
            departure=departure,
            estimate=found["estimate"],
            spread=spread,
            surprise=(given.change - found.get("step_estimate", unknown)) / step_spread,
            step_spread=step_spread,
            own_change=given.change - profile_change,
            estimated_change=found.get("estimated_change", unknown),
            shared_change=found.get("shared_change", unknown),
            unrest=found.get("unrest", unknown),
            rounding=rounding,
            stillness=stillness,
            wakes=wakes,
            profile=profile,
            clock=clock,
        )

    def learn(self, seen: Comparison, troubled: NDArray[np.bool_], faulty: NDArray[np.bool_] | bool = False) -> None:
        """Nothing is learned of the (rows, members) that are `troubled`. The `faulty` among them count as silent."""
        if seen.is_repeat:
            return
        healthy = ~troubled & (seen.stillness < 1)
        reach = TUNING.learned_spreads * seen.tolerance
        step_reach = reach * self._step_reach / 2
        self.step_offsets.note((seen.surprise * seen.step_spread).clip(-step_reach, step_reach), healthy)
        departure = seen.estimate + seen.residual.clip(-reach * seen.spread, reach * seen.spread)
        if self.relations.clustered.any():
            departure, healthy = self._as_one(seen, departure, healthy, faulty | (seen.stillness >= 1))
        self.baselines.note(departure, healthy)
        self.profile.note(seen.clock, departure, healthy)
        self.troubled = troubled[-1].copy()
        self.time = int(seen.steps.time[-1])

    def rebase(self, members: list[int], steps: int) -> NDArray[np.float64]:
        """Takes where these members stood in the last few `steps` for their baselines. Gives how far each has moved."""
        departure, residual = self._recent[-steps:].swapaxes(0, 1)
        heard = np.maximum(np.isfinite(residual).sum(axis=0), 1)
        own = np.nansum(residual, axis=0)[members] / heard[members]
        moves = self.relations.consistent_moves(np.nan_to_num(departure).mean(axis=0), members, own)
        for member, move in zip(members, moves.tolist(), strict=True):
            self.baselines.shift(member, move)
        self._recent[..., members] -= moves
        return moves

    def start_from(self, steps: Steps) -> None:
        """For a look at some other time than the present: takes the baselines from these steps, which lead up to it."""
        reading = self.inputs.standard(steps.value[:, self.inputs.sensors])
        departure = self._departure(reading, self.profile.at(time_of_week(steps.time, self.timezone)))
        heard = np.isfinite(departure).sum(axis=0)
        level = np.nansum(departure, axis=0) / np.maximum(heard, 1)
        moved = (heard > 0) & (self.wanders | (np.abs(level - self.baselines.level) > TUNING.moved_on))
        self.baselines.level = np.where(moved, level, self.baselines.level)
        self.time = int(steps.time[0])

    def expected(self, seen: Comparison) -> Expected:
        usual = seen.baseline + seen.profile
        value, spread = self._in_units(usual + seen.estimate, seen.spread * seen.tolerance)
        standing = seen.machine > 0
        return Expected(seen.steps.time, np.where(standing, np.nan, value), np.where(standing, np.nan, spread))

    def at_present(self) -> ExpectedOf:
        """A function from (rows, all sensors) values, and their times if the hour matters, to what they should be.

        It holds today's baselines and changes nothing, so any thread may call it.
        """
        baseline = self.baselines.level
        distrusted = self.troubled

        def expected(value: NDArray, time: NDArray[np.int64] | None) -> NDArray[np.float32]:
            usual = baseline + (0 if time is None else self.profile.at(time_of_week(time, self.timezone)))
            departure = self._departure(self.inputs.standard(value[:, self.inputs.sensors]), usual)
            # Only the estimate of the level is read, and that takes nothing more.
            unused = dict.fromkeys(("profile_change", "usual", "step_offset"), np.zeros_like(departure))
            unused["changes"] = np.zeros((len(value), PAST_STEPS, len(baseline)), np.float32)
            unused["clock"] = clock_terms(np.zeros(len(value), np.int64))
            found = self._run(departure, np.broadcast_to(distrusted, departure.shape), **unused)
            return self._in_units(usual + found["estimate"], found["spread"])[0]

        return expected

    def _stillness(self, value: NDArray[np.float32], is_repeat: bool) -> tuple[NDArray, NDArray[np.bool_]]:
        if is_repeat:
            return np.zeros(value.shape), np.zeros(value.shape, bool)
        stillness = np.concatenate([self.stillness.steps[None], self.stillness.push(value)]) / self.stillness.limit
        return stillness[1:], (stillness[:-1] >= TUNING.doubtful_stillness) & (stillness[1:] < stillness[:-1])

    def _as_one(
        self, seen: Comparison, departure: NDArray, healthy: NDArray, faulty: NDArray
    ) -> tuple[NDArray, NDArray[np.bool_]]:
        """A cluster learns from the same steps, uncut, or its baselines would part and break its tight relations.

        Estimates stand in for those that are silent or faulty.
        """
        heard = ~np.isnan(seen.departure)
        relations = self.relations
        whole = np.where(heard & healthy, seen.departure, seen.estimate)
        whole[relations.count_in_cluster(heard) == 0] = np.nan
        calm = (relations.count_in_cluster(~healthy & ~faulty) == 0) & (relations.count_in_cluster(heard & healthy) > 0)
        return np.where(relations.clustered, whole, departure), np.where(relations.clustered, calm, healthy)

    def _open_block(self, instant: int) -> None:
        if self.time != -NEVER:
            self.baselines.doubt(self.shared_drift.after_block(self.baselines.sum / self.spec.block))
            for offsets in (self.baselines, self.step_offsets):
                offsets.close_block()
                offsets.pass_unheard(max(0, abs(instant // self.block - self.time // self.block) - 1))
        self.profile.close_block()
        self.stillness.close_block()
        self.distrusted = self.troubled
        self.time = instant

    def _departure(self, reading: NDArray, usual: NDArray) -> NDArray[np.float32]:
        return shorter_way((reading - usual).astype(np.float32), self.inputs.turns)

    def _run(self, departure: NDArray, distrusted: NDArray[np.bool_], **others: NDArray) -> dict[str, NDArray]:
        """A site with no relations between its sensors has no graph, and expects no departure."""
        if self._graph is None:
            return {"estimate": np.zeros_like(departure), "spread": np.ones_like(departure)}
        return self._graph.run_named({"departure": departure, "distrusted": distrusted.astype(np.float32), **others})

    def _in_units(self, value: NDArray, spread: NDArray) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        inputs = self.inputs
        judged = self._judged
        both = np.full((2, len(value), len(self.sensors)), np.nan, np.float32)
        both[0][:, inputs.sensors[judged]] = (inputs.centre + inputs.scale * value)[:, judged]
        both[1][:, inputs.sensors[judged]] = (inputs.scale * spread)[:, judged]
        return on_the_dial(both[0], self._turns, self._dial_start), both[1]


def revisit(model: Expectation, history: History, onset: int) -> Iterator[Comparison]:
    """Takes a new model through a stretch of the past. It learns its baselines from the time before `onset` alone."""
    steps = model.holes.push(all_steps(history, model.step))
    model.start_from(steps[: max(1, int(steps.time.searchsorted(onset)))])
    for block in model.blocks(steps):
        seen = model.compare(block)
        model.learn(seen, np.broadcast_to(block.time[:, None] >= onset, seen.reading.shape))
        model.troubled = np.zeros_like(model.troubled)
        yield seen
