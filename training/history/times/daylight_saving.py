"""Wall-clock times to instants. The order of the rows tells the two passes of a repeated hour apart."""

from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edge_runtime.times import DAY, HOUR, MINUTE, to_datetime, zone
from training.history.file import File
from training.history.rows import rows_by_sensor
from training.history.times.stamps import NO_TIME

_QUARTER = 15 * MINUTE
_PASSES: tuple[Literal["earliest", "latest"], ...] = ("earliest", "latest")
_ZONES_THAT_CHANGE = ("Europe/Berlin", "Europe/London", "Europe/Athens", "America/New_York", "Australia/Sydney")


def from_wall_clock(
    wall: NDArray[np.int64], lines: NDArray, file: File, series: NDArray | None = None, stated_zone: str | None = None
) -> NDArray:
    """`series` gives each row's sensor, for files that hold several. With no `stated_zone`, the clock is the site's."""
    name = stated_zone or file.site.timezone
    first, second = passes(wall, lines, file, name)
    if not (stated_zone or file.site.general.timezone):
        _refuse_foreign_change(wall, first != second, lines, file)
    doubtful = np.flatnonzero(first != second)
    days = wall[doubtful] // DAY
    rows_of = rows_by_sensor(series + 1, 0) if series is not None and len(doubtful) else []
    for day in np.unique(days):
        rows = doubtful[days == day]
        if series is None or _interleaved(series[rows], wall, rows):
            runs = [(np.arange(len(wall)), rows)]
        else:
            runs = [(rows_of[each + 1], rows[series[rows] == each]) for each in np.unique(series[rows])]
        for run, inside in runs:
            turn = _turn(wall, run, inside, series)
            if turn is None and file.site.history.repeated_hour is None:
                raise file.error(
                    f"{_shown(wall[inside[0]])} happened twice in {name} as daylight saving ended, and the rows do not "
                    "show which is meant. Say so with --set history.repeated_hour=first (or second); for a clock that "
                    "keeps no daylight saving, set site.timezone to UTC or to a fixed zone such as Etc/GMT-1",
                    lines[inside[0]],
                )
            if turn is None:
                turn = len(inside) if file.site.history.repeated_hour == "first" else 0
            first[inside[turn:]] = second[inside[turn:]]
    return first


def passes(
    wall: NDArray[np.int64], lines: NDArray, file: File, stated_zone: str | None = None
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The earliest and the latest instant at which the clocks showed each time."""
    name = stated_zone or file.site.timezone
    if name in ("UTC", "Etc/UTC"):
        return wall, wall
    # Zones change their offset on a quarter of an hour, so each quarter is looked up once.
    quarter = wall // _QUARTER
    quarter -= (origin := quarter.min())
    seen = np.zeros(quarter.max() + 1, bool)
    seen[quarter] = True
    distinct = pl.Series((np.flatnonzero(seen) + origin) * _QUARTER)
    clock = distinct.cast(pl.Datetime("us"))
    shifts = np.zeros((2, len(seen)), np.int64)
    for shift, ambiguous in zip(shifts, _PASSES, strict=True):
        instants = clock.dt.replace_time_zone(name, ambiguous=ambiguous, non_existent="null").dt.epoch("us")
        shift[seen] = (instants - distinct).fill_null(NO_TIME).to_numpy()
    if (skipped := (shifts[0] == NO_TIME)[quarter]).any():
        raise file.error(
            f"{_shown(wall[skipped.argmax()])} never happened in {name}, where the clocks went forward for daylight "
            "saving. Name the zone of the file's clock, such as --set site.timezone=UTC",
            lines[skipped.argmax()],
        )
    first = wall + shifts[0][quarter]
    return first, first if np.array_equal(*shifts) else wall + shifts[1][quarter]


def _interleaved(series: NDArray, wall: NDArray, rows: NDArray) -> bool:
    """Whether these rows are in time order across sensors, and not one sensor's rows after another's."""
    back = np.flatnonzero(np.diff(wall[rows]) < 0)
    if rows[-1] - rows[0] >= len(rows) or len(back) > 1:
        return False
    if len(back):
        return bool(set(series[: back[0] + 1]) & set(series[back[0] + 1 :]))
    return len(set(zip(series, wall[rows], strict=True))) == len(rows) and bool((np.diff(wall) >= 0).all())


def _turn(wall: NDArray, run: NDArray, inside: NDArray, series: NDArray | None) -> int | None:
    """How many of the rows `inside` the repeated hour belong to its first pass. `run` is all rows of their kind."""
    if np.diff(run.searchsorted(inside[[0, -1]]))[0] >= len(inside):
        return None
    steps = np.diff(wall[inside])
    back = np.flatnonzero(steps < -MINUTE)  # less than that is two lines out of order
    if len(back) == 1:
        return int(back[0]) + 1
    if len(inside) == 2 and steps[0] == 0:
        return 1
    starts = inside[0] == run[0]
    ends = inside[-1] == run[-1]
    if not len(back) and starts != ends and (series is not None or steps.all()):
        # A file that stops or starts inside the hour has the pass that joins its other rows.
        edge, beside = (inside[0], run[-len(inside) - 1]) if ends else (inside[-1], run[len(inside)])
        if abs(wall[edge] - wall[beside]) <= HOUR:
            return len(inside) if ends else 0
    return None


def _refuse_foreign_change(wall: NDArray, explained: NDArray, lines: NDArray, file: File) -> None:
    """A file from another zone than the workstation's gives itself away when its clock falls back."""
    steps = np.diff(wall)
    back = np.flatnonzero(steps < 0)
    if len(back) > max(1, len(wall) // 20):  # the rows are in no order
        return
    for row in back[(steps[back] > -HOUR) & (steps[back] <= -10 * MINUTE) & ~explained[back]][:100]:
        for name in _ZONES_THAT_CHANGE:
            clocks = [to_datetime(int(time)).replace(tzinfo=zone(name)) for time in wall[row : row + 2]]
            if all(clock.utcoffset() > clock.replace(fold=1).utcoffset() for clock in clocks):  # type: ignore[operator]
                raise file.error(
                    f"the time goes back to {_shown(wall[row + 1])}, as it does where daylight saving ends, but not in "
                    f"{file.site.timezone}. Name the zone of the file's clock, such as --set site.timezone={name}",
                    lines[row + 1],
                )


def _shown(wall: int) -> str:
    return f"{to_datetime(int(wall)):%Y-%m-%d %H:%M:%S}"
