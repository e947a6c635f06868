"""What a task has learned on the gateway, in a form that outlives the process and the bundle."""

from typing import Any, TypeVar

import msgspec

from edge_runtime.times import DAY

T = TypeVar("T")
_RECENT_TRAINING = 14 * DAY


class TaskState(msgspec.Struct, frozen=True, kw_only=True):
    """A snapshot. It shares nothing with the running task, so another thread may encode it."""

    version: int
    """The task's `state_version` when it was saved. A task must go on reading every released version."""
    time: int
    """The last step, or reading, that it holds. Other instants in it are microseconds before this one, so that a
    jump of the clock moves them all."""
    by_sensor: dict[str, Any] = {}
    """A msgspec record for each sensor, by name and in the sensor's own unit: the next bundle may have other sensors,
    in another order and with other scales."""
    site: Any = None
    """One more record, for what belongs to no one sensor."""

    def sensors_as(self, kind: type[T]) -> dict[str, T]:
        return msgspec.convert(msgspec.to_builtins(self.by_sensor), dict[str, kind])  # type: ignore[valid-type]

    def site_as(self, kind: type[T]) -> T:
        return msgspec.convert(msgspec.to_builtins(self.site), kind)


def training_knows_less(trained_on: tuple[int, int] | None, saved_under: tuple[int, int] | None, saved_at: int) -> bool:
    """Whether habits that were learned under one bundle still add to another, given the histories of both.

    One that was trained on the last weeks has learned them itself, and would learn them twice.
    """
    return trained_on in (saved_under, None) or bool(trained_on and saved_at - trained_on[1] > _RECENT_TRAINING)
