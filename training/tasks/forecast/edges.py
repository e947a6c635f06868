"""The user's edge list, as a matrix."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.sensors import Sensor
from edge_runtime.errors import KithError
from training.config.site import Site
from training.history.edge_list import read_edges
from training.history.merge import renaming


def edge_weights(path: Path, sensors: Sequence[Sensor], site: Site) -> NDArray[np.float32]:
    """(sensors, sensors), 0 where there is no edge. An edge works both ways: a jam travels against the traffic."""
    number = {sensor.name: index for index, sensor in enumerate(sensors)}
    weights = np.zeros((len(sensors), len(sensors)), np.float32)
    edges = read_edges(path, site)
    renamed = renaming((name for edge in edges for name in (edge.source, edge.target)), site, number)
    for *ends, weight, line in edges:
        names = [name if name in number else renamed[name] for name in ends]
        if weight < 0:
            raise KithError(f"{path}: the weight on line {line} is negative; use 0 or more")
        for name in names:
            if name not in number and not (name in site.sensors and site.sensors[name].ignore):
                raise KithError(
                    f"{path}: the history has no sensor {name!r}, which line {line} names; "
                    "spell it as in the history, or remove the row"
                )
        if all(name in number for name in names):
            source, target = (number[name] for name in names)
            weights[source, target] = weights[target, source] = max(weights[source, target], min(weight, 1e30))
    if not weights.any():
        raise KithError(f"{path}: it links no sensors; add rows of source,target, or remove forecast.edges")
    return weights
