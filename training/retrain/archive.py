"""The workstation's copy of a gateway's recording: a file for each page that was pulled.

It outlasts the gateway's own 90 days, so that training comes to know every season.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from edge_runtime.commands.pages import Pull
from edge_runtime.data.history import History
from edge_runtime.data.packing import unpack_history
from edge_runtime.errors import KithError
from edge_runtime.files import PRIVATE, replacing
from edge_runtime.times import DAY
from training.remote.gateways import Gateways
from training.remote.pulled_history import history_of, merged
from training.terminal import note

FORMAT = 1
MOST_READINGS = 20_000_000
"""Older pages are deleted."""
LONGEST_HISTORY = 400 * DAY


class _StoredPage(msgspec.Struct, frozen=True):
    format: int
    chunk: int
    """The gateway's number for the last chunk in it."""
    last_recorded: int
    """The time of that chunk's last reading."""
    histories: list[bytes]


class Archive:
    """The newest file says where the next pull goes on, so one that is cut short loses and repeats nothing."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def pull(self, gateways: Gateways, gateway: str) -> int:
        """Fetches what is new, and gives the number of its readings."""
        newest = next((page for _, page, _ in self._newest_first()), None)
        after = newest.chunk if newest and _is_still_recorded(gateways, gateway, newest) else 0
        number = max((int(path.stem) for path in self._paths()), default=0)
        count = 0
        for page, _ in gateways.pages(gateway, Pull(after=after)):
            pieces = [piece for piece in map(unpack_history, page.histories) if len(piece.readings)]
            if pieces:
                number += 1
                count += sum(len(piece.readings) for piece in pieces)
                stored = _StoredPage(FORMAT, page.after, int(pieces[-1].readings.time[-1]), page.histories)
                with replacing(self._folder / f"{number:08}.page", PRIVATE) as file:
                    file.write(msgspec.msgpack.encode(stored))
        return count

    def end(self) -> int | None:
        """Of what was recorded last. After a clock that was wrong for a while, that is not the latest time of all."""
        return next((_end_of(pieces) for _, _, pieces in self._newest_first()), None)

    def history(self, others: Sequence[History] = ()) -> History:
        """With `others` merged in, up to `end`, and within LONGEST_HISTORY and MOST_READINGS."""
        kept: list[History] = []
        count = 0
        for path, _, pieces in self._newest_first():
            if count >= MOST_READINGS:
                path.unlink(missing_ok=True)
            else:
                kept[:0] = pieces
                count += sum(len(piece.readings) for piece in pieces)
        end = self.end() or 0
        return merged([*others, *kept]).between(end - LONGEST_HISTORY, end)

    def _paths(self) -> list[Path]:
        return sorted(self._folder.glob("[0-9]" * 8 + ".page"))

    def _newest_first(self) -> Iterator[tuple[Path, _StoredPage, list[History]]]:
        for path in reversed(self._paths()):
            try:
                page = msgspec.msgpack.decode(path.read_bytes(), type=_StoredPage)
                pieces = [unpack_history(packed) for packed in page.histories] if page.format == FORMAT else []
            except (ValueError, KithError) as error:
                note(f"{path} is damaged ({error}), and is passed over")
                continue
            if page.format != FORMAT:
                raise KithError(f"{path} has format {page.format} and this version reads {FORMAT}; upgrade kithwatch")
            yield path, page, pieces


def _end_of(pieces: list[History]) -> int:
    return max(int(piece.readings.time.max(initial=0)) for piece in pieces)


def _is_still_recorded(gateways: Gateways, gateway: str, page: _StoredPage) -> bool:
    """A gateway with a new card numbers its chunks from 1 again."""
    asked = Pull(start=page.last_recorded, end=page.last_recorded, after=page.chunk - 1)
    return len(history_of(each for each, _ in gateways.pages(gateway, asked)).readings) > 0
