"""Histories from text, and their readings as plain lists."""

from datetime import UTC, datetime, timedelta

from edge_runtime.times import to_datetime, to_instant
from training.config.site import Site
from training.history.read import read_history

START = datetime(2026, 3, 14, 12, tzinfo=UTC)


def site(*overrides):
    return Site.load(overrides=["site.timezone=UTC", *overrides])


class Reader:
    def __init__(self, folder):
        self.folder, self._count = folder, 0

    def file(self, content):
        self._count += 1
        path = self.folder / f"export{self._count}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def __call__(self, content, *overrides, **options):
        contents = content if isinstance(content, list) else [content]
        return read_history(map(self.file, contents), site(*overrides), **options)


def instant(text):
    return to_instant(datetime.fromisoformat(text).replace(tzinfo=UTC))


def stamp(seconds):
    return (START + timedelta(seconds=float(seconds))).replace(tzinfo=None).isoformat(" ")


def wide(period=60, **columns):
    rows = zip(*columns.values(), strict=True)
    lines = [",".join([stamp(number * period), *map(str, row)]) for number, row in enumerate(rows)]
    return "\n".join([",".join(["time", *columns]), *lines]) + "\n"


def long(seconds, values, name="a"):
    return "time,sensor,value\n" + "".join(f"{stamp(s)},{name},{v}\n" for s, v in zip(seconds, values, strict=True))


def rows(loaded):
    """(UTC time, sensor, value): None is missing, and a category is its text."""
    readings, found = loaded.history.readings, []
    for time, index, value in zip(readings.time.tolist(), readings.sensor, readings.value.tolist(), strict=True):
        sensor = loaded.history.sensors[index]
        shown = None if value != value else sensor.categories[int(value)] if sensor.categories else value
        found.append((to_datetime(time).replace(tzinfo=None).isoformat(" "), sensor.name, shown))
    return found


def values(loaded, name=None):
    return [value for _, sensor, value in rows(loaded) if name in (None, sensor)]


def clocks(loaded):
    return [time[11:16] for time, *_ in rows(loaded)]


def sensors(loaded):
    return {sensor.name: sensor for sensor in loaded.history.sensors}


def noted(loaded, text):
    return any(text in note for note in loaded.notes)


def lines(header, row, count=10, period=1800):
    """A table whose rows are `row(time, number)`, which may be several lines."""
    moments = (START.replace(tzinfo=None) + timedelta(seconds=period * number) for number in range(count))
    return header + "\n" + "".join(row(moment, number) + "\n" for number, moment in enumerate(moments))
