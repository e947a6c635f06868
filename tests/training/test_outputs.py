"""No output takes the place of a file of another kind, or of one that a pattern caught."""

import io
import shutil
from pathlib import Path

import pytest
import xlsxwriter

from tests.support.commands import kith
from tests.training.history.reading import long, wide
from training import outputs
from training.remote.teaching import write_examples

WRITERS = [
    "train h.csv -o",
    "convert h.csv -o",
    "fill h.csv -o",
    "fill h.csv -o new.csv --cells",
    "init h.csv --force -o",
]
WRITERS += ["sign site.kith --keys keys -o", "evaluate site.kith h.csv --report"]


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("KITH_PASSPHRASE", "a long passphrase")
        kith("keys", "new", "--keys", "keys")
        Path("site.toml").write_text("[sensors.a]\n")
        kith("train", "--config", "site.toml", "-o", "site.kith")
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        book.add_worksheet().write(0, 0, "time")
    (folder / "book").write_bytes(content.getvalue())
    (folder / "h.csv").write_text(wide(a=[1, 2, 3]))
    (folder / "client.pem").write_text("-----BEGIN PRIVATE KEY-----\n")
    for name in ("jan1.csv", "jan2.csv"):
        (folder / name).write_text(long([0, 60], [1, 2]))
    return folder


@pytest.fixture(autouse=True)
def folder(originals, tmp_path, monkeypatch):
    monkeypatch.setenv("KITH_PASSPHRASE", "a long passphrase")
    monkeypatch.chdir(shutil.copytree(originals, tmp_path / "site"))


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("line", WRITERS)
def test_no_command_replaces_a_key_or_a_workbook(line):
    before = contents()
    for target in (next(Path("keys").glob("root-*")), "keys/trust.json", "client.pem", "book"):
        assert f"{target} exists and is not" in kith(*line.split(), target, exits=2).stderr
    assert contents() == before


@pytest.mark.parametrize("line", ["convert -o", "fill -o", "train -o", "fill -o new.csv --cells", "init --force -o"])
def test_a_pattern_after_an_output_option_replaces_nothing(line):
    before = contents()
    assert "looks like a pattern" in kith(*line.split(), "jan1.csv", "jan2.csv", exits=2).stderr
    assert contents() == before


def test_an_export_is_not_replaced_by_a_converted_table():
    assert "not a table that Kithwatch wrote" in kith("convert", "jan1.csv", "-o", "h.csv", exits=2).stderr


@pytest.mark.parametrize(
    "line",
    [
        "convert h.csv -o a.csv",
        "convert -o out.csv h.csv",
        "convert h.csv -o a.csv.gz",
        "fill h.csv -o a.csv --cells b.csv",
        "init h.csv --force -o draft",
        "train --config site.toml -o bundle",
        "sign site.kith --keys keys -o release",
    ],
)
def test_a_command_may_be_run_again(line):
    kith(*line.split())
    kith(*line.split())


def test_an_earlier_export_of_examples_may_be_replaced():
    write_examples(Path("taught"), [])
    outputs.check_output(Path("taught"), outputs.EXAMPLES)
