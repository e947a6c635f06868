"""Notes and progress, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

# Sensor names and labels are the user's text, never markup.
notes = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
followers: list[Callable[[str, float, str], object]] = []
"""Where there is no terminal, each is told a progress's title, share and detail at every whole percent."""


def note(text: str) -> None:
    notes.print(text)


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[int, str], None]]:
    """Gives `report(done, detail)`. It draws a bar on a terminal, and writes a line per quarter to a log."""
    if not notes.is_terminal:
        quarters = 0
        percent = -1

        def log(done: int, detail: str) -> None:
            nonlocal quarters, percent
            if 100 * done // total > percent:
                percent = 100 * done // total
                for follower in followers:
                    follower(title, done / total, detail)
            if 4 * done // total > quarters:
                quarters = 4 * done // total
                note(f"{title}: {100 * done // total}% {detail}")

        yield log
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, TextColumn("{task.fields[detail]}", markup=False), console=notes, transient=True) as bar:
        task = bar.add_task(title, total=total, detail="")
        yield lambda done, detail: bar.update(task, completed=done, detail=detail)
