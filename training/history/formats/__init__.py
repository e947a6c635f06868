"""A file per export format, and the choice among them, which goes by content and never by the file's name."""

from training.history.containers.delimited import head_lines
from training.history.containers.opening import BINARY_TABLES, read_table
from training.history.file import File
from training.history.formats import capture, casas, home_assistant, influx, long, recorder, stacked, wide
from training.history.header import TIME_NAMES, key
from training.history.rows import Rows


def read_rows(file: File) -> Rows:
    start, text = file.start(), None
    if start.startswith(b"SQLite format 3"):
        return recorder.read(file)
    if not start.startswith(BINARY_TABLES):
        text = file.content()
        if not capture.matches(text):  # its payloads may be any bytes
            text = file.as_utf8(text)
        if capture.matches(text):
            return capture.read(file, text)
        lines = head_lines(text)
        capture.refuse_untimed(file, lines)
        for export in (influx, casas):
            if export.matches(lines):
                return export.read(file, text)
    table = read_table(file, [*TIME_NAMES, key(file.site.history.time_column) or "time"], text=text)
    del text  # a large file's bytes must not outlive its parsing
    if set(map(key, table.names)) - {"sensor"} == {"start", "end", "label"}:
        raise file.error("this is a table of labels, not a history; give it with --labels, or with --teach to replay")
    if home_assistant.matches(table):
        return home_assistant.read(table)
    if columns := long.columns_of(table):
        return long.read(table, *columns)
    if (device := stacked.device_column(table)) is not None:
        return stacked.read(table, device)
    return wide.read(table)
