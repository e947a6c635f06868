"""What one gateway shows only to the site's keys, asked for no more often than it can have changed."""

import threading
import time
from dataclasses import dataclass
from typing import TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_runtime.agent.viewing.messages import (
    MAX_CELLS,
    AskGlance,
    AskJournal,
    AskSummary,
    Glance,
    Journal,
    SiteLayout,
    Summary,
)
from edge_runtime.errors import KithError
from edge_runtime.times import micros
from training.remote.gateways import Gateways

T = TypeVar("T")
_BINS = 480
_FRESH_S = 1.0
_JOURNAL_FRESH_S = 60.0
"""Meanwhile the console hears the same changes as they are published."""
_WINDOWS_KEPT = 6
_OPEN_BINS = 2
"""The newest bins may still gain readings."""


@dataclass(frozen=True)
class Window:
    """As `Summary.grid`, for the bins from number `first`."""

    layout: SiteLayout
    width: int
    first: int
    grid: NDArray[np.float32]
    as_of: int

    @property
    def time(self) -> NDArray[np.int64]:
        return (self.first + np.arange(self.grid.shape[1])) * self.width


class Remote:
    """Several pages that ask at once share one command."""

    def __init__(self, gateways: Gateways, gateway: str) -> None:
        self._gateways, self._gateway = gateways, gateway
        self._glancing, self._summing = threading.Lock(), threading.Lock()
        self._glance: tuple[float, SiteLayout, Glance] | None = None
        self._windows: dict[tuple[int, int | None], Window] = {}
        self._journal: tuple[float, tuple[int, int | None], Journal] | None = None

    def glance(self) -> tuple[SiteLayout, Glance]:
        with self._glancing:
            if self._glance is None or time.monotonic() - self._glance[0] > _FRESH_S:
                known = self._glance[1] if self._glance else None
                glance = self._ask("glance", AskGlance(bundle=known.bundle if known else ""), Glance)
                layout = glance.layout or known
                if layout is None or {len(glance.value), len(glance.heard), len(glance.expected)} != {
                    len(layout.sensors)
                }:
                    raise KithError("the gateway's reply does not fit its bundle")
                self._glance = time.monotonic(), layout, glance
            return self._glance[1:]

    def window(self, span: int, end: int | None) -> Window:
        """`span` up to `end`, or up to now. One that follows the present is only topped up."""
        with self._summing:
            layout, glance = self.glance()
            last = min(glance.now, end or glance.now)
            width = _width(span, layout)
            stop = -(-last // width) + 1
            first = max(0, stop - 1 - -(-span // width))
            old = self._windows.pop((span, end), None)
            if old and (old.layout is not layout or not old.first <= first or glance.now < old.as_of):
                old = None
            if old and first == old.first and min(glance.now, (stop + _OPEN_BINS) * width) - old.as_of < width / 8:
                window = old
            else:
                kept = old.grid[:, first - old.first : -_OPEN_BINS] if old else np.empty((4, 0, len(layout.sensors)))
                asked = AskSummary(width=width, first=first + kept.shape[1], bins=stop - first - kept.shape[1])
                grid = np.concatenate([kept, self._summary(asked, layout)], axis=1, dtype=np.float32)
                window = Window(layout, width, first, grid, glance.now)
            self._windows = dict([*self._windows.items(), ((span, end), window)][-_WINDOWS_KEPT:])
            return window

    def journal(self, span: int, end: int | None, max_age_s: float = _JOURNAL_FRESH_S) -> Journal:
        known = self._journal
        if known is None or known[1] != (span, end) or time.monotonic() - known[0] > max_age_s:
            last = end or self.glance()[1].now
            asked = AskJournal(start=max(0, last - span), end=last)
            known = self._journal = time.monotonic(), (span, end), self._ask("journal", asked, Journal)
        return known[2]

    def _summary(self, asked: AskSummary, layout: SiteLayout) -> NDArray[np.float32]:
        summary, shape = self._ask("summary", asked, Summary), (4, asked.bins, len(layout.sensors))
        if (summary.asked, summary.bundle, len(summary.grid)) != (asked, layout.bundle, 4 * np.prod(shape)):
            raise KithError("the gateway's bundle has just changed; the charts follow in a moment")
        return np.frombuffer(summary.grid, "<f4").reshape(shape)

    def _ask(self, kind: str, asked: object, answer: type[T]) -> T:
        reply = self._gateways.command(self._gateway, kind, asked)
        try:
            return msgspec.msgpack.decode(reply, type=answer)
        except (TypeError, ValueError, RecursionError):
            raise KithError(f"the reply to `{kind}` was not sealed, or cannot be read; upgrade both sides") from None


def _width(span: int, layout: SiteLayout) -> int:
    """A whole number of steps, so that a bin is never finer than what the tasks see."""
    step, bins = micros(layout.step), min(_BINS, MAX_CELLS // len(layout.sensors) - 1)
    return -(-span // (bins * step)) * step
