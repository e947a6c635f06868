"""A file per export format, and the choice among them, which goes by content and never by the file's name."""

from training.history.columns.short_rows import without_shifted_cells
from training.history.columns.side_by_side import tables_side_by_side
from training.history.containers.delimited import head_lines
from training.history.containers.opening import BINARY_TABLES, read_table
from training.history.file import File
from training.history.formats import capture, casas, home_assistant, influx, long, recorder, wide
from training.history.header import TIME_NAMES, key
from training.history.rows import Rows


def read_rows(file: File) -> list[Rows]:
    """One for each table in the file."""
    start = file.start()
    text = None
    if start.startswith(b"SQLite format 3"):
        return [recorder.read(file)]
    if not start.startswith(BINARY_TABLES):
        text = file.content()
        if not capture.matches(text):  # its payloads may be any bytes
            text = file.as_utf8(text)
        if capture.matches(text):
            return [capture.read(file, text)]
        lines = head_lines(text)
        capture.refuse_untimed(file, lines)
        for export in (influx, casas):
            if export.matches(lines):
                return [export.read(file, text)]
    table = read_table(file, [*TIME_NAMES, key(file.site.history.time_column) or "time"], text=text)
    del text  # a large file's bytes must not outlive its parsing
    if set(map(key, table.names)) - {"sensor"} == {"start", "end", "label"}:
        raise file.error("this is a table of labels, not a history; give it with --labels, or with --teach to replay")
    if home_assistant.matches(table):
        return [home_assistant.read(table)]
    table = without_shifted_cells(table)
    tables = tables_side_by_side(table)
    if len(tables) == 1 and (columns := long.columns_of(table)):
        return [long.read(table, *columns)]
    return [wide.read(part) for part in tables]
