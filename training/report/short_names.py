"""Labels for long names, such as Home Assistant's. No two names get the same label."""

import re
from collections import Counter
from collections.abc import Iterable

LONGEST = 26
_MOST_WORDS_TRIED = 100
Word = tuple[str, int]
"""Its text with the separator after it, and how often the name has had that text before."""


def short_names(names: Iterable[str], longest: int = LONGEST) -> list[str]:
    """The words that most names share are left out first, as they say least. A name's last word is kept."""
    words = [_words(name) for name in names]
    left_out: list[set[Word]] = [set() for _ in words]
    labels = [_joined(own, set()) for own in words]
    for word, count in Counter(word for own in words for word in own[:-1]).most_common(_MOST_WORDS_TRIED):
        if max(map(len, labels)) <= longest:
            break
        is_in_all = count == len(labels) > 1
        pairs = zip(left_out, labels, strict=True)
        tried = [gone | {word} if is_in_all or len(label) > longest else gone for gone, label in pairs]
        shorter = [_joined(own, gone) for own, gone in zip(words, tried, strict=True)]
        if len(set(shorter)) == len(set(labels)):
            left_out = tried
            labels = shorter
    return _numbered([label if len(label) <= longest else _cut(label, longest) for label in labels])


def _words(name: str) -> list[Word]:
    parts = re.findall(r"[^\W_]+[\W_]*|[\W_]+", name)
    return [(part, parts[:position].count(part)) for position, part in enumerate(parts)]


def _joined(words: list[Word], left_out: set[Word]) -> str:
    parts = ["…" if word in left_out else word[0] for word in words[:-1]] + [word for word, _ in words[-1:]]
    return re.sub(r"[_./ ]?…+", "…", "".join(parts))


def _cut(label: str, longest: int) -> str:
    half = longest // 2
    return f"{label[: longest - half - 1]}…{label[-half:]}"


def _numbered(labels: list[str]) -> list[str]:
    counts = Counter(labels)
    return [f"{label} ({n})" if counts[label] > 1 else label for n, label in enumerate(labels, 1)]
