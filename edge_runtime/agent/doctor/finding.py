"""One line of the doctor's report."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """One line of the doctor's report."""

    level: Literal["ok", "warn", "FAIL"]
    about: str
    text: str

    def __str__(self) -> str:
        """Topics and payloads are anyone's text, which must not drive the terminal."""
        line = f"{self.level:5}{self.about:9}{self.text}"
        return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)
