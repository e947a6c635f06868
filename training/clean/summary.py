"""What `kith clean` tells the user."""

from collections.abc import Iterator

import polars as pl

from edge_runtime.times import iso
from training.clean.cleaning import Cleaning
from training.clean.flags import Flag
from training.describe import printable, table
from training.history.file import counted, some

_SENSORS_LISTED = 30
_DOUBTS_LISTED = 8


def headline(cleaning: Cleaning) -> str:
    rows = cleaning.table
    read = rows.filter(pl.col("raw").is_not_null())
    flagged = read["flag"].count()
    filled = rows.filter(pl.col("raw").is_null())["value"].count()
    share = flagged / max(len(read), 1)
    return f"Flagged {flagged:,} of {counted(len(read), 'reading')} ({share:.1%}), and filled {filled:,} missing."


def flag_counts(cleaning: Cleaning) -> tuple[list[str], list[list[str]]]:
    """A header, and a row for each sensor that has flags, the one with the most first."""
    flagged = cleaning.table.drop_nulls("flag")
    present = set(flagged["flag"].unique())
    words = [flag.word for flag in Flag if flag.word in present]
    counts = flagged.group_by("sensor").agg(pl.len(), *((pl.col("flag") == word).sum().alias(word) for word in words))
    ranked = counts.sort(["len", "sensor"], descending=[True, False]).drop("len")
    rows = [[name, *(f"{count:,}" if count else "" for count in own)] for name, *own in ranked.iter_rows()]
    return ["sensor", *words], rows


def cautions(cleaning: Cleaning, most_doubts: int = _DOUBTS_LISTED) -> Iterator[str]:
    """What an empty flag does not vouch for, and what the values lack."""
    findings = cleaning.findings
    if findings.unjudged:
        yield f"Not searched for spikes, bias or drift, as they rest or have few readings: {some(findings.unjudged)}."
    if findings.unmodelled:
        yield f"Not searched for stuck or lasting faults, for lack of history: {some(findings.unmodelled)}."
    doubts = [
        f"{each.sensor} was far from what it should read from {iso(each.start)} to {iso(each.end)}. "
        "That may have been real, so it was kept."
        for each in findings.odd_stretches
    ]
    doubts += [
        f"{each.sensor} jumped by {each.size:+.3g} at {iso(each.time)} and stayed. "
        "Nothing tells which side is right, so both were kept."
        for each in findings.lasting_jumps
    ]
    yield from doubts[:most_doubts]
    if len(doubts) > most_doubts:
        yield f"Kept too: {counted(len(doubts) - most_doubts, 'more such case')}."
    if doubts:
        yield "To have such a time replaced, name it in history.exclude."
    if cleaning.repair.untried:
        yield f"The error is unknown deep inside the longest replaced stretches of {some(cleaning.repair.untried)}."
    if empty := cleaning.table["value"].null_count():
        yield f"{counted(empty, 'value')} could not be estimated, or lie in gaps beyond fill.max_gap, and are empty."


def summary(cleaning: Cleaning) -> Iterator[str]:
    yield headline(cleaning)
    header, rows = flag_counts(cleaning)
    if rows:
        yield table(header, rows[:_SENSORS_LISTED])
    if len(rows) > _SENSORS_LISTED:
        yield f"and {counted(len(rows) - _SENSORS_LISTED, 'more sensor')}"
    yield from map(printable, cautions(cleaning))
