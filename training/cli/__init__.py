"""`kith`, the workstation's command."""

import sys
from importlib.util import find_spec
from typing import Any

import click

from edge_runtime import __version__
from edge_runtime.command_line import NEW_FILE, Commands, Mistake
from training.outputs import refuse_expanded_pattern

_WORKSTATION_LIBRARIES = ("polars", "rich")
_TRAINING_LIBRARIES = ("torch", "onnx")
_HOW_TO_GET = 'in its checkout, run: pip install ".[train]"'


class WorkstationCommands(Commands):
    """Checks each command's output options on the line as it was typed, since parsing loses the words' order."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, words = super().resolve_command(ctx, args)
        parameters = command.params if command else []
        outputs = [each for each in parameters if each.type is NEW_FILE or each.name == "output"]
        for position, word in enumerate(words):
            if any(word in output.opts for output in outputs):
                refuse_expanded_pattern(word, words[position + 1 :])
        return name, command, words

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ModuleNotFoundError as error:
            if (error.name or "").partition(".")[0] not in _TRAINING_LIBRARIES:
                raise
            raise Mistake(f"this trains a model, which needs Kithwatch's extra `train`: {_HOW_TO_GET}") from None


@click.group(cls=WorkstationCommands, package="training.cli.commands")
@click.version_option(__version__)
def kith() -> None:
    """Train models on a site's sensor history, and send them to its gateways."""


def main() -> None:
    if not all(map(find_spec, _WORKSTATION_LIBRARIES)):
        click.echo(
            "Error: this is the gateway install, which has only `kith-agent`. For `kith`, install Kithwatch "
            f"again with its extra `train`: {_HOW_TO_GET}",
            err=True,
        )
        sys.exit(2)
    kith()
