"""`kith`, run in this process so that torch is imported once."""

from click.testing import CliRunner

from training.cli import kith as kith_group


def kith(*words, exits=0):
    """Gives click's result, with `.stdout` and `.stderr`."""
    result = CliRunner().invoke(kith_group, [str(word) for word in words], catch_exceptions=False)
    assert result.exit_code == exits, result.output
    return result
