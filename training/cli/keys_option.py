"""`--keys`, and the passphrase that unlocks them."""

import os
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from edge_runtime.command_line import FOLDER
from edge_runtime.errors import KithError
from training.cli.options import Command


def folder_option(required: bool = True) -> Callable[[Command], Command]:
    text = "The folder that `kith keys new` made. Its passphrase comes from KITH_PASSPHRASE or a prompt."
    return click.option("--keys", "folder", type=FOLDER, required=required, envvar="KITH_KEYS", help=text)


def passphrase(new: bool = False, variable: str = "KITH_PASSPHRASE") -> str:
    if (given := os.environ.get(variable)) is not None:
        return given
    if not sys.stdin.isatty():
        raise KithError(f"the keys need a passphrase, and there is no terminal to ask at; set {variable}")
    return click.prompt("New passphrase" if new else "Passphrase", hide_input=True, confirmation_prompt=new, err=True)


def keys_option(required: bool = True) -> Callable[[Command], Command]:
    """Hands the command its unlocked `keys: Keys`, or None where they are not required and not given."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_keys(folder: Path | None, **rest: Any) -> None:
            from edge_runtime.updates.trust_store import read_trust
            from export.keys import TRUST_FILE, Keys

            if folder:
                read_trust(folder / TRUST_FILE)  # a wrong folder is said before the passphrase is asked for
            command(keys=Keys.unlock(folder, passphrase()) if folder else None, **rest)

        return folder_option(required)(with_keys)

    return decorate
