"""Pages from a gateway become one history."""

from collections.abc import Iterable, Sequence

import msgspec

from edge_runtime.commands.pages import Page, Pull
from edge_runtime.data.history import History
from edge_runtime.data.packing import unpack_history
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.errors import KithError


def read_page(content: bytes, asked: Pull) -> Page:
    try:
        page = msgspec.msgpack.decode(content, type=Page)
    except (ValueError, RecursionError) as error:
        raise KithError(f"a page of the recording cannot be read ({error})") from None
    if page.asked != asked or (page.more and page.after <= asked.after):
        raise KithError("the broker delivered a page of the recording that was not asked for")
    return page


def history_of(pages: Iterable[Page]) -> History:
    return merged([unpack_history(packed) for page in pages for packed in page.histories])


def merged(histories: Sequence[History]) -> History:
    """Over every sensor that any of them has. The last to describe a sensor is right, and no category is lost."""
    described: dict[str, Sensor] = {}
    for history in histories:
        for sensor in history.sensors:
            if (old := described.get(sensor.name)) and old.categories != sensor.categories:
                categories = tuple(dict.fromkeys(old.categories + sensor.categories))
                sensor = msgspec.structs.replace(sensor, categories=categories)
            described[sensor.name] = sensor
    sensors = tuple(described.values())
    return History(sensors, Readings.joined([each.for_sensors(sensors).readings for each in histories]).in_time_order())
