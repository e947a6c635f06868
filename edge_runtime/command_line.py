"""What `kith` and `kith-agent` share: a module per command, loaded on use, and one way to report a mistake."""

import errno
import io
import pkgutil
import sys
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
