"""CASAS text: `date time sensor value [activity begin|end]`, with ragged white space or with commas."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from training.history.containers.delimited import head_lines
from training.history.file import File, counted
from training.history.labels import Labels
from training.history.rows import Hint, Rows, long_rows, numbered
from training.history.table import Table
from training.history.times.timed import stamped, timed

UNLABELLED = "Other"
_LINE = r"^\s*(\d{4}-\d\d-\d\d)[ \t]+(\d\d?:[\d:.]+)[ \t]+([A-Za-z][^\s,;]*)[ \t]+(\S+)[ \t]*(.*?)\s*$"
_SEPARATED = r"^\s*(\d[\w./-]{6,10}) *[,;|] *(\d\d?:[\d:.]+(?: [AP]M)?) *[,;|] *([^\W\d][^,;|]*?) *[,;|] *([^,;|]+?) *"
_SEPARATED += r"(?:[,;|] *([^-+.\d\s,;|].*?))?[,;|\s]*$"
"""The newer releases have commas, and no header either."""
_MARK = re.compile(r'(.+?)[\s=_"]+(begin|start|end)"?', re.IGNORECASE)
_QUANTITIES = {"M": "motion", "MA": "motion", "D": "door", "T": "temperature", "I": "item", "LS": "light"}


def matches(lines: list[str]) -> bool:
    return _form_of(lines) is not None


def _form_of(lines: list[str]) -> str | None:
    """A table can look the same, but has a header."""
    lines = [line.replace('"', "") for line in lines if re.search(r'[^\s,;"]', line)]
    for form, separators in ((_LINE, "\t"), (_SEPARATED, ",;|")):
        fitting = [bool(re.match(form, line)) for line in lines]
        if 2 * sum(fitting) > len(lines):
            above = [line for line in lines[: fitting.index(True)] if not line.lstrip()[0].isdigit()]
            has_header = any(len(re.findall(rf"[^{separators}][{separators}]", line)) > 1 for line in above)
            return None if has_header else form
    return None


def read(file: File, text: bytes) -> Rows:
    lines = pl.Series(text.decode().replace('"', "").split("\n"))
    fields = lines.str.extract_groups(_form_of(head_lines(text)) or _LINE).struct.unnest()
    date, clock, sensor, value, rest = fields.get_columns()
    good = date.is_not_null()
    if (odd := ~good & lines.str.contains(r"[^\s,;]")).any():
        first = odd.arg_true()[0] + 1
        file.note(
            f"dropped {counted(int(odd.sum()), 'line')} with too few fields or no date, the first on line {first}"
        )
    mended = value.str.replace(r"^OFF?[^NF]*$", "OFF").str.replace(r"^ON[^F]*$", "ON").str.replace("^CLOSE.*", "CLOSE")
    if typos := int((mended != value).sum()):
        file.note(f"mended {counted(typos, 'mistyped value')}, such as {value.filter(mended != value)[0]!r}")
    columns = [date + " " + clock, sensor, mended, rest.fill_null("")]
    table = Table(file, ["time", "sensor", "value", ""], columns, np.arange(1, len(lines) + 1, dtype=np.int32))
    dated = stamped(table[good.arg_true().to_numpy()])
    found = timed(dated, numbered(dated.table.columns[1], file)[0])
    _, sensor, value, rest = found.table.columns
    labels = _activities(found.time, rest, file)
    garbled = value.str.contains("^O([NF]+[^A-Z]*)?$") & ~value.is_in(["ON", "OFF"])
    if garbled.any():
        count = counted(int(garbled.sum()), "value")
        example = value.filter(garbled)[0]
        file.note(f"dropped {count} that could be ON or OFF, such as {example!r}")
    rows = long_rows(found.time[~garbled.to_numpy()], sensor.filter(~garbled), value.filter(~garbled), file)
    rows.hints = {name: Hint(quantity=_QUANTITIES.get(name.rstrip("0123456789"), "")) for name in rows.names}
    rows.labels = labels
    return rows


def _activities(time: NDArray[np.int64], notes: pl.Series, file: File) -> Labels | None:
    """An activity runs from its `begin` event through its `end` event. Where they nest, the inner one counts."""
    order = np.argsort(time, kind="stable")
    time = time[order]
    notes = notes.gather(order)
    after = np.append(time, time[-1] + 1)[time.searchsorted(time, side="right")]
    spans: list[tuple[int, int, str]] = []
    begun: dict[str, int] = {}
    unpaired = 0
    marked = (notes != "").arg_true()
    for row, note in zip(marked, notes.gather(marked), strict=True):
        if not (mark := _MARK.fullmatch(note)):
            spans.append((time[row], after[row], note))  # some logs name the activity on each line
        elif mark[2].lower() != "end":
            unpaired += mark[1] in begun
            begun[mark[1]] = time[row]
        elif mark[1] in begun:
            spans.append((begun.pop(mark[1]), after[row], mark[1]))
        else:
            unpaired += 1
    if unpaired := unpaired + len(begun):
        file.note(f"dropped {counted(unpaired, 'activity mark')} with no matching begin or end")
    return Labels.flattened([(time[0], time[-1] + 1, UNLABELLED), *spans]) if spans else None
