"""A gateway's recording in pages, each of which can be asked for again."""

from collections.abc import Sequence
from itertools import groupby
from typing import Annotated

import msgspec

from edge_runtime.data.history import History
from edge_runtime.data.packing import pack_history
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.settings import Section
from edge_runtime.storage.recording import Recording
from edge_runtime.times import NEVER

_READINGS_A_PAGE = 100_000
_CHUNKS_A_PAGE = 2000
_Instant = Annotated[int, msgspec.Meta(ge=-NEVER, le=NEVER)]


class Pull(Section, frozen=True, kw_only=True):
    """The arguments of the command `pull`."""

    start: _Instant = -NEVER
    end: _Instant = NEVER
    after: Annotated[int, msgspec.Meta(ge=0, le=NEVER)] = 0
    """From the page before. Pages follow the order of recording, so a backlog or a clock step hides nothing."""


class Page(msgspec.Struct, frozen=True):
    """The reply to one `pull`."""

    asked: Pull
    """Sealed with the rest, so that a broker cannot pass one page off as another."""
    histories: list[bytes]
    """Packed; one for each list of sensors that the gateway had meanwhile."""
    after: int
    more: bool


def read_page(recording: Recording, asked: Pull, sensors: Sequence[Sensor]) -> Page:
    """The first page of a range starts with the values that `sensors` held at its start."""
    pieces = []
    after = asked.after
    count = 0
    more = False
    if not after and sensors and asked.start > -NEVER:
        pieces.append(History(tuple(sensors), recording.state_at(asked.start, sensors)))
    for number, piece in recording.numbered_chunks(asked.start, asked.end, after):
        if more := count >= _READINGS_A_PAGE or len(pieces) >= _CHUNKS_A_PAGE:
            break
        pieces.append(piece)
        after = number
        count += len(piece.readings)
    runs = groupby(pieces, lambda piece: piece.sensors)
    joined = (History(layout, Readings.joined([piece.readings for piece in run])) for layout, run in runs)
    return Page(asked, [pack_history(history) for history in joined], after, more)
