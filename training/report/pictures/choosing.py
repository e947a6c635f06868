"""Which sensors a picture shows, where it cannot show all."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, zip_longest
from math import frexp

from edge_runtime.data.sensors import Sensor


def of_every_kind(sensors: Sequence[Sensor], candidates: Sequence[int]) -> list[int]:
    """The candidates, with each quantity taking its turn, so that the first few show them all."""
    groups = defaultdict(list)
    for index in candidates:
        groups[_kind(sensors[index])].append(index)
    return [index for index in chain(*zip_longest(*groups.values())) if index is not None]


def _kind(sensor: Sensor) -> str | int:
    """Where nothing says what it measures, the size of its readings has to."""
    return sensor.quantity or sensor.unit or frexp(sensor.usual[1] if sensor.usual else 0)[1]
