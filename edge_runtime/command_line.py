"""What `kith` and `kith-agent` share: a module per command, loaded on use, and one way to report a mistake."""

import errno
import io
import pkgutil
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from edge_runtime.errors import KithError

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
set_option = click.option("--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Override one config key.")


class Mistake(click.ClickException):
    """Something for the user to mend, told in one message."""

    exit_code = 2


class Commands(click.Group):
    """Each module of `package` is a command of the same name, and has it as `command`.

    `--help` imports them all, so they import anything slow inside their function.
    """

    def __init__(self, *args: Any, package: str, **options: Any) -> None:
        super().__init__(*args, context_settings={"help_option_names": ["-h", "--help"]}, **options)
        self._package = package

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(import_module(self._package).__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{self._package}.{cmd_name}").command if cmd_name in self.list_commands(ctx) else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _ending_as_on_ctrl_c():
                outcome = super().invoke(ctx)
            if sys.stdout:
                sys.stdout.flush()  # here click still ends quietly on a closed pipe
            return outcome
        except KithError as error:
            raise Mistake(str(error)) from None
        except UnicodeEncodeError as error:
            if error.encoding != "utf-8":
                raise
            # Python carries such bytes as lone surrogates. They may be a password's, so they are not shown.
            raise Mistake("an argument, variable or file name is not UTF-8; type or name it again") from None
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            sys.stdout = io.StringIO()  # or what it still holds fails again at exit
            raise Mistake(f"cannot write {error.filename or 'the output'}: {error.strerror}") from None


@contextmanager
def _ending_as_on_ctrl_c() -> Iterator[None]:
    """Python dies at once of SIGTERM, or of a closed terminal's SIGHUP, and leaves partial files and children."""

    def interrupt(_number: int, _frame: object) -> None:
        for number in fatal:
            signal.signal(number, lambda *_: None)  # `timeout` signals twice, which would cut the tidying short
        raise KeyboardInterrupt

    can_handle = threading.current_thread() is threading.main_thread()
    endings = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if can_handle and hasattr(signal, name)]
    fatal = [number for number in endings if signal.getsignal(number) is signal.SIG_DFL]  # `nohup` ignores one
    for number in fatal:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
