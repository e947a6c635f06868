"""How exports and people spell a date and time."""

import re

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_CLOCK = r"(?P<clock>\d{1,2}:\d\d(?P<seconds>:\d\d(?:[.,]\d+)?)?)(?P<half> ?[ap]m)?"
_OFFSET = r"(?P<offset> ?(?:[+-]\d\d(?::?\d\d)?|Z))"
_STAMP = re.compile(
    r"(?:(?P<iso>\d{4}(?P<a>[-/.])\d\d?(?P=a)\d\d?)"
    r"|(?P<either>\d\d?(?P<b>[-/.])\d\d?(?P=b)(?P<year>\d{4}|\d\d))"
    rf"|\d\d?(?P<c>[- /]|\. ){_MONTH}(?P<d>[- /])(?P<named_year>\d{{4}}|\d\d)"
    rf"|(?P<american>{_MONTH} \d\d?(?P<comma>,?) \d{{4}}))"
    rf"(?:(?P<between>T|,? |_){_CLOCK}{_OFFSET}?)?",
    re.IGNORECASE | re.ASCII,
)
_COMPACT = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S", 15: "%Y%m%dT%H%M%S", 16: "%Y%m%dT%H%M%S%#z"}
_COMPACT_STAMP = re.compile(r"(19|20)\d\d[01]\d[0-3]\d(\d{4}|\d{6}|T\d{6}Z?)?")
SERIAL_DAYS = (25_569, 73_051)
"""A spreadsheet's day numbers for 1970 and 2100."""
EPOCH_SECONDS = (1e8, 7e9)
_LONGEST_STAMP = 100

ZONE_NAME = r"(?:UTC|GMT) ?[+-]\d\d?(?::?\d\d)?|[A-Z][A-Za-z]+(?:/[A-Z][A-Za-z0-9_+-]+)+|[A-Z]{1,4}T|UTC|MES?Z|MSK"
TRAILING_ZONE = rf" ?[\[(]?({ZONE_NAME})[\])]?$"
_DATE_END = r"([-/.]\d{1,4},?[ T_]\d\d?)"
TIDYING = (
    (r"\s+", " "),
    (r"^ | $| Uhr ?$", ""),
    (r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]* ", ""),
    (r"(\d),? (?:-|at) (\d\d?[:.h])", "${1} ${2}"),
    (rf"(?i)^({_MONTH} \d\d?) (\d\d:.*) (\d{{4}})$", "${1} ${3} ${2}"),  # as Unix's `date` prints it
    (rf"{_DATE_END}[.h-](\d\d)[.m-](\d\d)s?", "${1}:${2}:${3}"),
    (rf"{_DATE_END}[.h](\d\d)", "${1}:${2}"),
    (r"(:\d\d:\d\d)[,:](\d+)", "${1}.${2}"),
    (r"(?i)(\d) ?([ap])\.?m\b\.?", "${1} ${2}m"),
    (r"(:\d\d(?:\.\d+)? ?(?:GMT)?[+-]\d\d:?\d\d)(?: ?[\[(].*[\])]| [A-Z]+)$", "${1}"),  # an offset says it all
    (r"Z([+-]\d)", "${1}"),  # mosquitto_sub writes local time, then Z, then the offset
    (r"(?i) ?(?:UTC|GMT)$", "Z"),
)
"""Patterns and their replacements that bring rarer spellings to the usual ones. Python and polars both run them."""
_TIDYING = [(re.compile(pattern), re.sub(r"\$\{(\d)}", r"\\g<\1>", new)) for pattern, new in TIDYING]


def formats_of(text: str) -> list[str]:
    """The strptime format of one timestamp. Where its order is open: day first, month first, and maybe year first."""
    if _COMPACT_STAMP.fullmatch(text):
        return [_COMPACT[len(text)]]
    if not (found := _STAMP.fullmatch(text)):
        return []
    if found["iso"]:
        dates = [found["a"].join(["%Y", "%m", "%d"])]
    elif found["either"]:
        orders = ["%d %m %Y", "%m %d %Y"] if len(found["year"]) == 4 else ["%d %m %y", "%m %d %y", "%y %m %d"]
        dates = [order.replace(" ", found["b"]) for order in orders]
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
    if not 6 <= len(cell) <= _LONGEST_STAMP or not re.search(r"\d[-/. ]\w+[-/. ]+\d|\d{8}|[a-z] \d", cell):
        return False
    for pattern, new in _TIDYING:
        cell = pattern.sub(new, cell)
    return bool(formats_of(cell) or (":" in cell and formats_of(re.sub(TRAILING_ZONE, "", cell))))


def is_clock(cell: str) -> bool:
    """A time of day. `10.05.12` could be a date as well."""
    with_colons = rf"(?i:{_CLOCK}){_OFFSET}?(?:{TRAILING_ZONE})?"
    return bool(re.fullmatch(rf"{with_colons}|([01]?\d|2[0-4])(\.[0-5]\d\.[0-5]\d|h[0-5]\d)", cell.strip()))


def is_time(cell: str) -> bool:
    """A date, or a number that could count from an epoch."""
    if not re.fullmatch(r"\d+([.,]\d+)?(e\+?\d+)?", cell.strip(), re.IGNORECASE | re.ASCII):
        return is_date(cell)
    number = float(cell.replace(",", "."))
    return SERIAL_DAYS[0] <= number <= SERIAL_DAYS[1] or number >= EPOCH_SECONDS[0] or is_date(cell)
