"""How exports and people spell a date and time."""

import re

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_CLOCK = r"(?P<clock>\d{1,2}:\d\d(?P<seconds>:\d\d(?:[.,]\d+)?)?)(?P<half> ?[ap]m)?"
_STAMP = re.compile(
    r"(?:(?P<iso>\d{4}(?P<a>[-/.])\d\d?(?P=a)\d\d?)"
    r"|(?P<either>\d\d?(?P<b>[-/.])\d\d?(?P=b)(?P<year>\d{4}|\d\d))"
    rf"|\d\d?(?P<c>[- /]|\. ){_MONTH}(?P<d>[- /])(?P<named_year>\d{{4}}|\d\d)"
    rf"|(?P<american>{_MONTH} \d\d?(?P<comma>,?) \d{{4}}))"
    rf"(?:(?P<between>T|,? |_){_CLOCK}(?P<offset> ?(?:Z?[+-]\d\d(?::?\d\d)?|Z|UTC|GMT))?)?",
    re.IGNORECASE | re.ASCII,
)
_COMPACT = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S", 15: "%Y%m%dT%H%M%S", 16: "%Y%m%dT%H%M%S%#z"}
_COMPACT_STAMP = re.compile(r"(19|20)\d\d[01]\d[0-3]\d(\d{4}|\d{6}|T\d{6}Z?)?")
SERIAL_DAYS = (25_569, 73_051)
"""A spreadsheet's day numbers for 1970 and 2100."""
EPOCH_SECONDS = (1e8, 7e9)


def formats_of(text: str) -> list[str]:
    """The strptime format of one timestamp; the day-first and the month-first one where it could be either."""
    if _COMPACT_STAMP.fullmatch(text):
        return [_COMPACT[len(text)]]
    if not (found := _STAMP.fullmatch(text)):
        return []
    if found["iso"]:
        dates = [found["a"].join(["%Y", "%m", "%d"])]
    elif found["either"]:
        year = "%Y" if len(found["year"]) == 4 else "%y"
        dates = [found["b"].join([*order, year]) for order in (("%d", "%m"), ("%m", "%d"))]
    elif found["american"]:
        dates = [f"%B %d{found['comma']} %Y"]
    else:
        dates = [f"%d{found['c']}%B{found['d']}{'%Y' if len(found['named_year']) == 4 else '%y'}"]
    clock = ""
    if found["clock"]:
        clock = found["between"] + ("%I:%M" if found["half"] else "%H:%M") + (":%S%.f" if found["seconds"] else "")
        clock += (" %p" if found["half"] else "") + ("%#z" if found["offset"] else "")
    return [date + clock for date in dates]


def is_date(cell: str) -> bool:
    return bool(formats_of(" ".join(cell.split())))


def is_clock(cell: str) -> bool:
    return bool(re.fullmatch(_CLOCK, cell.strip(), re.IGNORECASE))


def is_time(cell: str) -> bool:
    """A date, or a number that could count from an epoch."""
    if not re.fullmatch(r"\d+([.,]\d+)?(e\+?\d+)?", cell.strip(), re.IGNORECASE | re.ASCII):
        return is_date(cell)
    number = float(cell.replace(",", "."))
    return SERIAL_DAYS[0] <= number <= SERIAL_DAYS[1] or number >= EPOCH_SECONDS[0] or is_date(cell)
