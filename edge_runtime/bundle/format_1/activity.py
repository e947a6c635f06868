"""The activity task of format 1. Its graph takes and gives what today's does."""

from edge_runtime.bundle.contents import Contents

_TICK_MARGIN = 0.1
"""It changed the label at a tick as readily as at an event."""


def upgrade(contents: Contents) -> None:
    contents.spec("activity")["tick_margin"] = _TICK_MARGIN
