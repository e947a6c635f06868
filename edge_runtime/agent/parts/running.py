"""The engine that is live, and its time."""

from edge_runtime.agent.parts.clock import WallClock
from edge_runtime.engine.engine import Engine
from edge_runtime.errors import KithError
from edge_runtime.times import NEVER


class Running:
    """Where a service finds the engine, which an update or a jump of the clock replaces."""

    def __init__(self, clock: WallClock, on_data_time: bool) -> None:
        self.clock = clock
        self.on_data_time = on_data_time
        """Whether the readings' own times drive the engine, as with `clock=data`."""
        self.engine: Engine | None = None
        """None until the gateway has a bundle."""

    @property
    def now(self) -> int:
        """The engine's time, which with `clock=data` is the newest reading's."""
        data_time = self.engine.stream.now if self.engine and self.on_data_time else -NEVER
        return self.clock.now if data_time == -NEVER else data_time

    def required_engine(self) -> Engine:
        """For a command that has no answer without one."""
        if self.engine is None:
            raise KithError("the gateway has no bundle yet; deploy one first")
        return self.engine
