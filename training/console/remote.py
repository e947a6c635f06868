"""What one gateway shows only to the site's keys, asked for no more often than it can have changed."""

import threading
import time
from dataclasses import dataclass
from typing import Any, TypeVar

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
from edge_runtime.data.wording import decimals
from edge_runtime.errors import KithError
from edge_runtime.teaching.messages import Lesson
from edge_runtime.times import micros
from training.remote.gateways import ANSWER_S, Gateways
from training.remote.teaching import list_lessons

T = TypeVar("T")
_BINS = 480
_FRESH_S = 1.0
_JOURNAL_FRESH_S = 60.0
"""Meanwhile the console hears the same changes as they are published."""
_WINDOWS_KEPT = 6
_SAMPLES = 32
_GLANCE_WITHIN_S = 10.0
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


@dataclass(frozen=True)
class LastGlance:
    """A gateway's newest answer about the present."""

    layout: SiteLayout
    glance: Glance
    taken_at: float

    @property
    def age_s(self) -> float:
        return time.monotonic() - self.taken_at


class Remote:
    """Several pages that ask at once share one command."""

    def __init__(self, gateways: Gateways, gateway: str) -> None:
        self._gateways = gateways
        self._gateway = gateway
        self._glancing = threading.Lock()
        self._summing = threading.Lock()
        self._windows: dict[tuple[int, int | None], Window] = {}
        self._journals: dict[tuple[int, int | None], tuple[float, Journal]] = {}
        self._lessons: tuple[object, float, list[Lesson]] | None = None
        self.last_glance: LastGlance | None = None
        self._samples: tuple[SiteLayout, NDArray[np.float32]] | None = None
        """(rows, sensors) of real readings, which show each sensor's precision."""

    def glance(self) -> tuple[SiteLayout, Glance]:
        with self._glancing:
            last = self.last_glance
            if last is None or last.age_s > _FRESH_S:
                asked = AskGlance(bundle=last.layout.bundle if last else "")
                glance = self._ask("glance", asked, Glance, _GLANCE_WITHIN_S)
                layout = glance.layout or (last.layout if last else None)
                lengths = {len(glance.value), len(glance.heard), len(glance.expected)}
                if layout is None or lengths != {len(layout.sensors)}:
                    raise KithError("the gateway's reply does not fit its bundle")
                last = self.last_glance = LastGlance(layout, glance, time.monotonic())
            return last.layout, last.glance

    def lessons(self, counts: object) -> list[Lesson]:
        """`counts` are those in the gateway's status. When they change, someone else has taught it."""
        known = self._lessons
        if known is None or known[0] != counts or time.monotonic() - known[1] > _JOURNAL_FRESH_S:
            known = self._lessons = counts, time.monotonic(), list_lessons(self._gateways, self._gateway)
        return known[2]

    def forget_lessons(self) -> None:
        self._lessons = None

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
                lowest = np.sort(grid[1], axis=0)[:_SAMPLES]  # NaN sorts last
                highest = -np.sort(-grid[2], axis=0)[:_SAMPLES]
                self._samples = layout, np.concatenate([lowest, highest])
            self._windows = dict([*self._windows.items(), ((span, end), window)][-_WINDOWS_KEPT:])
            return window

    def journal(self, span: int, end: int | None, max_age_s: float = _JOURNAL_FRESH_S) -> Journal:
        known = self._journals.get((span, end))
        if known is None or time.monotonic() - known[0] > max_age_s:
            last = end or self.glance()[1].now
            known = time.monotonic(), self._ask("journal", AskJournal(start=max(0, last - span), end=last), Journal)
            self._journals = dict([*self._journals.items(), ((span, end), known)][-_WINDOWS_KEPT:])
        return known[1]

    def notations(self) -> dict[str, dict[str, Any]]:
        """How each sensor's readings are written. It asks the gateway nothing, so it is empty before a glance."""
        last = self.last_glance
        samples = self._samples
        if last is None:
            return {}
        rows = [np.array([last.glance.value]), *([samples[1]] if samples and samples[0] is last.layout else [])]
        return {
            sensor.name: {"kind": sensor.kind, "unit": sensor.unit, "categories": sensor.categories, "decimals": places}
            for sensor, places in zip(last.layout.sensors, decimals(np.concatenate(rows)).tolist(), strict=True)
        }

    def _summary(self, asked: AskSummary, layout: SiteLayout) -> NDArray[np.float32]:
        summary = self._ask("summary", asked, Summary)
        shape = (4, asked.bins, len(layout.sensors))
        if (summary.asked, summary.bundle, len(summary.grid)) != (asked, layout.bundle, 4 * np.prod(shape)):
            raise KithError("the gateway's bundle has just changed; the charts follow in a moment")
        return np.frombuffer(summary.grid, "<f4").reshape(shape)

    def _ask(self, kind: str, asked: object, answer: type[T], seconds: float = ANSWER_S) -> T:
        reply = self._gateways.command(self._gateway, kind, asked, seconds)
        try:
            return msgspec.msgpack.decode(reply, type=answer)
        except (TypeError, ValueError, RecursionError):
            raise KithError(f"the reply to `{kind}` was not sealed, or cannot be read; upgrade both sides") from None


def _width(span: int, layout: SiteLayout) -> int:
    """A whole number of steps, so that a bin is never finer than what the tasks see."""
    step = micros(layout.step)
    bins = min(_BINS, MAX_CELLS // len(layout.sensors) - 1)
    return -(-span // (bins * step)) * step
