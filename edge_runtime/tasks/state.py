"""What a task has learned on the gateway, in a form that outlives the process and the bundle."""

from typing import Any, TypeVar

import msgspec

T = TypeVar("T")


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
