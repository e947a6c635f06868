"""Which name in a history is which sensor on the broker."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from edge_runtime.data.sensors import Sensor
from training.survey.found import Found
from training.survey.meanings import quantity_of, words

_DOMAIN = re.compile(r"^(sensor|binary_sensor|switch|light|fan|lock|cover|climate|event|input_\w+?)\.|^\[\w+\]")
_FILLERS = frozenset({"value", "pv", "state", "sensor", "mean", "last", "avg"})
_SYNONYMS = {"opening": "contact", "moving": "motion"}
_DEVICE_WORDS = frozenset({"climate", "multi", "plug", "meter", "contact", "motion", "relay", "energy"})
_LIKELY = 0.6
_CLEAR_LEAD = 0.05
_COMMON = 100
"""A word in more names than this suggests candidates only together with the name's other words."""


class Match(NamedTuple):
    """The history's sensor for a live one."""

    old: Sensor
    is_sure: bool


def match_names(history: Sequence[Sensor], live: Sequence[Found]) -> dict[str, Match]:
    """By the live sensor's name. No name is used twice, and a tie is left unmatched."""
    exact: dict[str, list[int]] = defaultdict(list)
    for index, found in enumerate(live):
        for name in {found.name, found.entity, found.source.topic if not found.source.field else ""} - {""}:
            exact[name].append(index)
    scored = [
        (2.0 + (old.name == live[exact[old.name][0]].name), row, exact[old.name][0], True)
        for row, old in enumerate(history)
        if len(exact.get(old.name, ())) == 1
    ]
    scored += _by_likeness(history, live, {row for _, row, _, _ in scored}, {index for _, _, index, _ in scored})
    matches: dict[str, Match] = {}
    used = set()
    for _, row, index, is_sure in sorted(scored, key=lambda each: -each[0]):
        if row not in used and live[index].name not in matches:
            matches[live[index].name] = Match(history[row], is_sure)
            used.add(row)
    return matches


def with_pairs(matches: Mapping[str, Match], history: Sequence[Sensor], pairs: Mapping[str, str]) -> dict[str, Match]:
    """`pairs` is a person's word, which goes first: a live sensor's name in the history, or empty for none."""
    by_name = {old.name: old for old in history}
    taken = set(pairs.values())
    kept = {live: match for live, match in matches.items() if live not in pairs and match.old.name not in taken}
    return kept | {live: Match(by_name[old], is_sure=True) for live, old in pairs.items() if old in by_name}


def _terms(name: str) -> Counter[str]:
    """Its words, with each number bound to the word before it: pump 1 of line 2 is not pump 2 of line 1."""
    terms: list[str] = []
    for word in words(_DOMAIN.sub("", name)):
        if word.isdecimal() and terms:
            terms[-1] += f"#{word.lstrip('0')}"
        elif word not in _FILLERS:
            terms.append(quantity_of(word) or _SYNONYMS.get(word, word))
    return Counter(terms)


def _by_likeness(
    history: Sequence[Sensor], live: Sequence[Found], matched: set[int], taken: set[int]
) -> list[tuple[float, int, int, bool]]:
    names = [_terms(found.name) for found in live]
    around = [_terms(f"{each.name}/{each.source.topic}/{each.place}/{each.entity}") for each in live]
    for found, terms in zip(live, around, strict=True):
        terms.update(_terms(found.source.topic.lower()))  # PlantA, as a historian that knows only capitals has it
    spelt = ["".join(words(found.name)) for found in live]
    holders: dict[str, list[int]] = defaultdict(list)
    by_spelling: dict[str, list[int]] = defaultdict(list)
    for index, terms in enumerate(names):
        by_spelling[spelt[index]].append(index)
        for term in terms:
            holders[term].append(index)

    def weight(terms: Counter[str]) -> float:
        return sum(
            count * math.log(2 + len(live) / max(1, len(holders.get(term, ())))) for term, count in terms.items()
        )

    scored = []
    for row, old in enumerate(history):
        if row in matched:
            continue
        terms = _terms(old.name)
        run = words(_DOMAIN.sub("", old.name))
        # MOTORTEMP and MotorTemp are the same tag, whatever path is in front.
        tails = {index for cut in range(len(run)) for index in by_spelling.get("".join(run[cut:]), ())}
        lists = sorted((holders[term] for term in terms if term in holders), key=len)
        candidates = tails.union(*(each for each in lists if len(each) <= _COMMON))
        if lists and len(lists[0]) > _COMMON:
            narrowed = set(lists[0]).intersection(*lists[1:])
            candidates |= narrowed if len(narrowed) <= _COMMON else set()
        ranked = []
        for index in candidates - taken:
            if not _could_be(old, terms, live[index], around[index]):
                continue
            extra = Counter(term for term in (terms - names[index]).elements() if term not in around[index])
            lacking = names[index] - terms
            shared = weight(terms & names[index])
            if index not in tails and _contradicts(extra, lacking):
                continue
            score = 2 * shared / (2 * shared + weight(lacking) + weight(extra)) if shared else 0.0
            is_sure = score == 1 or spelt[index] == "".join(run)
            ranked.append((1.0 if is_sure else max(score, 0.9 * (index in tails)), index, is_sure))
        ranked.sort(reverse=True)
        if ranked and ranked[0][0] >= _LIKELY and (len(ranked) == 1 or ranked[0][0] - ranked[1][0] >= _CLEAR_LEAD):
            scored.append((ranked[0][0], row, ranked[0][1], ranked[0][2]))
    return scored


def _contradicts(extra: Counter[str], lacking: Counter[str]) -> bool:
    """A front door is not a back door. A word left out, cut short or misspelt is no contradiction."""
    own = [term for term in lacking if term not in _DEVICE_WORDS]
    return bool(own) and any(
        not any(each.startswith(term) or term.startswith(each) for each in own)
        and not get_close_matches(term, own, 1, 0.8)
        for term in extra
    )


def _could_be(old: Sensor, terms: Counter[str], found: Found, around: Counter[str]) -> bool:
    """Names that differ in a number or in the quantity are two sensors, however alike the rest is."""
    if found.kind and (old.kind == "category") != (found.kind == "category"):
        return False
    if found.kind in ("state", "event") and old.kind in ("measurement", "counter") and len(set(old.usual or ())) > 2:
        return False
    stems = {term.partition("#")[0] for term in around}
    if any(term not in around and term.partition("#")[0] in stems for term in terms):
        return False
    said, own = ({term for term in each if quantity_of(term)} for each in (terms, _terms(found.key)))
    return not said or not own or own <= said
