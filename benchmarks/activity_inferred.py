"""The tables of docs/methods/activity.md on training with few labels or none, from the five named homes.

Each home is trained on the first half of its events. Each minute of the second half is scored that has a label other
than `other`.
"""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.homes import activity_bundle, both_f1, cell, load, run_tables, said_at, true_at
from benchmarks.timing import row
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.history import History
from edge_runtime.times import DAY, MINUTE
from training.history.labels import Labels
from training.roles.role import roles_of
from training.tasks.activity.baseline import by_table, room_table
from training.tasks.activity.inferred.situations import ACTIVITIES

HOMES = ("named_home2", "named_kasteren_a", "named_kasteren_b", "named_kasteren_c", "named_aras_a")
_TAUGHT_FROM = 0.4
"""Of the second half. Teaching is scored on the rest."""


def halves(folder: Path) -> tuple[History, History, NDArray]:
    """The first half, the second with a day before it, and the minutes that are scored."""
    history, labels = load(folder)
    cut = int(history.readings.time[len(history.readings) // 2])
    minutes = np.arange(cut // MINUTE * MINUTE + MINUTE, history.end, MINUTE)
    scored = minutes[~np.isin(true_at(labels, minutes), ["", "other"])]
    return history.between(history.start, cut), history.between(cut - DAY, history.end), scored


@cache
def unlabelled(folder: Path) -> Bundle:
    return activity_bundle(halves(folder)[0], None)


def none(data: Path) -> None:
    table = []
    for home in HOMES:
        _, later, minutes = halves(data / home)
        truth = true_at(load(data / home)[1], minutes)
        rooms = room_table(
            list(roles_of(later.sensors, {}).values()), {name: code for code, name in enumerate(ACTIVITIES)}
        )
        by_rule = np.array(ACTIVITIES)[by_table(rooms, later.readings, minutes, "UTC")]
        table.append([both_f1(truth, said) for said in (said_at(unlabelled(data / home), later, minutes), by_rule)])
        row(home, *map(cell, table[-1]))
    row("mean", *(cell(*column) for column in zip(*table, strict=True)))


def taught(data: Path) -> None:
    """The first five spells of over three minutes that it mostly got wrong are taught, or trained on as labels."""
    table = []
    for home in HOMES:
        labels = load(data / home)[1]
        _, later, minutes = halves(data / home)
        said = said_at(unlabelled(data / home), later, minutes)
        truth = true_at(labels, minutes)
        until = minutes[int(_TAUGHT_FROM * len(minutes))]
        mistakes = []
        for start, end, label in labels.spans():
            during = said[(minutes >= start) & (minutes < end)]
            if len(during) > 3 and end < until and np.mean(during != label) > 0.5:
                mistakes.append((start, end, label))
        rest = minutes >= until
        after = said_at(unlabelled(data / home), later, minutes, mistakes[:5])
        earlier = load(data / home)[0].between(0, int(until))
        again = (activity_bundle(earlier, Labels.flattened(given)) for given in ([], mistakes[:5]))
        retrained = (said_at(bundle, later, minutes) for bundle in again)
        table.append([both_f1(truth[rest], each[rest]) for each in (said, after, *retrained)])
        row(home, len(mistakes[:5]), *map(cell, table[-1]))
    row("mean", "", *(cell(*column) for column in zip(*table, strict=True)))


def one_day(data: Path) -> None:
    """The first half's last day is labelled: alone, under names of the user's own, and under the eight names."""
    table = []
    for home in HOMES:
        labels = load(data / home)[1]
        earlier, later, minutes = halves(data / home)
        day = [(max(start, earlier.end - DAY), min(end, earlier.end), label) for start, end, label in labels.spans()]
        table.append([])
        for prefix, infer in (("my ", False), ("my ", True), ("", True)):
            given = Labels.flattened((start, end, prefix + label) for start, end, label in day)
            said = said_at(activity_bundle(earlier, given, infer=infer), later, minutes)
            table[-1].append(both_f1(np.char.add(prefix, true_at(labels, minutes)), said))
        row(home, *map(cell, table[-1]))
    row("mean", *(cell(*column) for column in zip(*table, strict=True)))


if __name__ == "__main__":
    run_tables(__doc__, none, taught, one_day)
