"""One sensor's cells to its values: units made alike, and words made numbers."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.units import SAME_UNIT, conversion, is_unit, plainest
from edge_runtime.data.values import ERROR_WORDS, LARGEST_VALUE, MISSING_WORDS, OFF_WORDS, ON_WORDS
from training.history.file import counted, some
from training.history.header import gist

MAX_CATEGORIES = 100
_SWITCH = dict.fromkeys(ON_WORDS, 1.0) | dict.fromkeys(OFF_WORDS, 0.0)


@dataclass
class Series:
    """One sensor's cells in time order. `value`, `word` and `words` are as in `Cells`."""

    time: NDArray[np.int64]
    value: NDArray[np.float64]
    word: NDArray[np.int32]
    words: list[str]
    notes: list[str] = field(default_factory=list)

    @cached_property
    def is_text(self) -> NDArray[np.bool_]:
        return (self.word >= 0) & np.isnan(self.value)

    @cached_property
    def texts(self) -> Counter[str]:
        """How often each text stands in place of a number, leaving out those that mean missing."""
        texts = self._count(self.is_text)
        return Counter({text: count for text, count in texts.items() if not _means_missing(text)})

    def _count(self, rows: NDArray[np.bool_]) -> Counter[str]:
        counts: Counter[str] = Counter()
        for code, count in zip(*np.unique(self.word[rows], return_counts=True), strict=True):
            counts[self.words[code]] += int(count)
        return counts

    def holds_categories(self) -> bool:
        """Text beside numbers is a logger's remark, and a rare word beside on and off is a slip."""
        numbers = int(np.isfinite(self.value).sum())
        switches = sum(count for text, count in self.texts.items() if gist(text) in _SWITCH)
        others = self.texts.total() - switches
        if numbers and (others < 10 * numbers or len(np.unique(self.value[np.isfinite(self.value)])) > 20):
            return False
        return others > 0.02 * switches

    def categories(self) -> tuple[str, ...]:
        """Texts that differ only in letter case are one category, in its commonest spelling."""
        numbers = [_number_text(number) for number in np.unique(self.value[np.isfinite(self.value)])]
        commonest_last = sorted(self.texts, key=lambda text: (self.texts[text], text))
        return tuple(sorted({gist(text): text for text in [*numbers, *commonest_last]}.values()))

    def as_categories(self, categories: tuple[str, ...]) -> NDArray[np.float64]:
        codes = {gist(text): float(code) for code, text in enumerate(categories)}
        value = self._with_words(codes, "is not one of its categories")
        numeric = np.isfinite(self.value)
        numbers, which = np.unique(self.value[numeric], return_inverse=True)
        value[numeric] = np.array([codes.get(_number_text(number), np.nan) for number in numbers])[which]
        return value

    def as_events(self) -> NDArray[np.float64]:
        """Any word but off, such as a button's `single`, is one occurrence."""
        return self._with_words({gist(text): 1.0 for text in self.texts} | _SWITCH, "")

    def as_numbers(self, unit: str, no_data: tuple[float, ...]) -> tuple[NDArray[np.float64], str]:
        """The values in `unit`, or with none given in the cells' own, and that unit."""
        value = self._with_words(_SWITCH, "is not a number")
        if (marked := np.isin(value, no_data)).any():
            self.notes.append(f"read {counted(int(marked.sum()), 'value')} of {value[marked][0]:g} as missing")
            value[marked] = np.nan
        has_unit = (self.word >= 0) & ~self.is_text
        units = self._count(has_unit)
        if not units:
            return value, unit
        target = unit
        bare = int(np.isfinite(self.value).sum()) - units.total()
        if not (unit and (any(conversion(given, unit) for given in units) or (bare and is_unit(unit)))):
            target = plainest([given for given, _ in (units + Counter({"": bare})).most_common()])
        for code in np.unique(self.word[has_unit]):
            rows = has_unit & (self.word == code)
            given = self.words[code]
            change = conversion(given, target)
            is_only_unit = not target and len(units) == 1  # among cells that mostly leave it off
            if change == SAME_UNIT or (is_only_unit and not change):
                continue
            if change:
                value[rows] = np.round(value[rows] * change.scale + change.offset, 12)
                self.notes.append(f"converted values from {given} to {target or 'plain numbers'}")
            else:
                value[rows] = np.nan
                self.notes.append(f"read {counted(int(rows.sum()), 'value')} in {given!r}, not {target!r}, as missing")
        return value, unit or target

    def _with_words(self, meanings: dict[str, float], complaint: str) -> NDArray[np.float64]:
        value = self.value.copy()
        if (huge := np.abs(value) > LARGEST_VALUE).any():
            self.notes.append(f"read {counted(int(huge.sum()), 'infinite or enormous value')} as missing")
            value[huge] = np.nan
        codes, which, counts = np.unique(self.word[self.is_text], return_inverse=True, return_counts=True)
        texts = [self.words[code] for code in codes]
        value[self.is_text] = np.array([meanings.get(gist(text), np.nan) for text in texts])[which]
        odd = [n for n, text in enumerate(texts) if (word := gist(text)) not in meanings and word not in MISSING_WORDS]
        if odd and complaint:
            count = counted(int(counts[odd].sum()), "value")
            self.notes.append(f"read {count} as missing, as the text {complaint}: {some([texts[n] for n in odd])}")
        return value


def _means_missing(text: str) -> bool:
    word = text.casefold()
    return word in MISSING_WORDS or word in ERROR_WORDS or (word[:1] == "#" and word.upper() == text and "!" in word)


def _number_text(number: float) -> str:
    return f"{number:.15g}"
