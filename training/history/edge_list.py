"""A table of `source,target[,weight]`."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from training.config.site import Site
from training.history.cells import read_cells
from training.history.containers.opening import read_table
from training.history.file import File, some
from training.terminal import note

_SOURCE = ("source", "from")
_TARGET = ("target", "to")


class Edge(NamedTuple):
    """Two sensors that are neighbours, and how close."""

    source: str
    target: str
    weight: float
    line: int


def read_edges(path: Path, site: Site) -> list[Edge]:
    """With no column of weights, each is 1."""
    table = read_table(File(path, site), _SOURCE, timed=False)
    sources = table.texts(_SOURCE)
    targets = table.texts(_TARGET)
    weights = np.ones(len(table))
    if (column := table.find(["weight"])) is not None:
        weights = read_cells([table.columns[column]], table.file, table.separator).value
        if not (good := np.isfinite(weights)).all():
            raise table.file.error("the weight is not a number; write one such as 0.5", table.lines[good.argmin()])
    else:
        ends = table.find(_SOURCE), table.find(_TARGET)
        if others := [name for column, name in enumerate(table.names) if name and column not in ends]:
            table.file.note(f"left out {some(others)}; with no column `weight`, all edges are equally close")
    for text in table.file.notes:
        note(text)
    return list(map(Edge, sources, targets, weights.tolist(), table.lines.tolist()))
