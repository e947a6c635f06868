"""`kith`, run in this process so that torch is imported once."""

from pathlib import Path

import pytest
from click.testing import CliRunner

from training.cli import kith as kith_group

SHARED = Path(__file__).resolve().parents[3] / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the public data sets in ../shared")


def kith(*words, exits=0):
    """Gives click's result, with `.stdout` and `.stderr`."""
    result = CliRunner().invoke(kith_group, [str(word) for word in words], catch_exceptions=False)
    assert result.exit_code == exits, result.output
    return result
