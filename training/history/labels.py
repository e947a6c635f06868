"""Labelled intervals of time."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Labels:
    """Sorted, and not overlapping. Time outside every interval is unlabelled."""

    start: NDArray[np.int64]
    end: NDArray[np.int64]
    """Excluded."""
    label: NDArray[np.int32]
    """Positions in `names`."""
    names: tuple[str, ...]

    @classmethod
    def flattened(cls, spans: Iterable[tuple[int, int, str]]) -> "Labels":
        """From (start, end, label) in any order. Where they overlap, the later start counts, then the shorter."""
        waiting = sorted((span for span in spans if span[0] < span[1]), key=lambda span: (span[0], -span[1]))
        running: list[int] = []
        pieces: list[tuple[int, int, int]] = []
        begun = 0
        for start, end in pairwise(sorted({edge for span in waiting for edge in span[:2]})):
            while begun < len(waiting) and waiting[begun][0] <= start:
                running.append(begun)
                begun += 1
            while running and waiting[running[-1]][1] <= start:
                running.pop()
            if running:
                carries_on = pieces and pieces[-1][1:] == (start, running[-1])
                pieces.append((pieces.pop()[0] if carries_on else start, end, running[-1]))
        codes = {name: code for code, name in enumerate(sorted({waiting[span][2] for *_, span in pieces}))}
        starts, ends = (np.array([piece[side] for piece in pieces], np.int64) for side in (0, 1))
        return cls(starts, ends, np.array([codes[waiting[span][2]] for *_, span in pieces], np.int32), tuple(codes))

    def spans(self) -> list[tuple[int, int, str]]:
        return list(zip(self.start.tolist(), self.end.tolist(), (self.names[n] for n in self.label), strict=True))

    def at(self, instants: NDArray[np.int64]) -> NDArray[np.int32]:
        """The label in force at each instant, or -1."""
        if not len(self.start):
            return np.full(len(instants), -1, np.int32)
        row = self.start.searchsorted(instants, side="right") - 1
        return np.where((row >= 0) & (instants < self.end[row]), self.label[row], -1).astype(np.int32)
