"""The files that a command or its config names: none is lost, and a wrong one is said before any work."""

from pathlib import Path

import pytest

from tests.support.commands import kith
from tests.training.history.reading import stamp, wide
from training.config.site import Site
from training.core.loading import load_job

FILES = {
    "site.toml": '[history]\nfiles = ["h.csv"]\nlabels = "labels.csv"\n[forecast]\nedges = "edges.csv"\n',
    "h.csv": wide(a=[1, 2, 3], b=[4, 5, 6]),
    "later.csv": wide(a=[7, 8, 9]),
    "labels.csv": f"start,end,label\n{stamp(0)},{stamp(60)},Cook\n",
    "edges.csv": "source,target\na,b\n",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("train --config site.toml -o site.toml", "site.toml is also an input"),
        ("train --config site.toml -o h.csv", "h.csv is also an input"),
        ("train --config site.toml -o labels.csv", "labels.csv is also an input"),
        ("train --config site.toml -o edges.csv", "edges.csv is also an input"),
        ("train later.csv -o h.csv", "h.csv exists and is not a bundle"),
        ("train site.toml -o x.kith", "give it with --config"),
        ("train --config site.toml --set forecast.edges=gone.csv -o x.kith", "gone.csv: no such file; paths in"),
        ("train --config site.toml --set history.labels=gone.csv -o x.kith", "gone.csv: no such file; paths in"),
        ("train h.csv --set site.timezone=Berlin -o x.kith", "--set: site.timezone: 'Berlin'"),
        ("convert h.csv --config site.toml -o site.toml", "site.toml is also an input"),
        ("convert h.csv -o out.csv --labels-to ./out.csv", "named for two outputs"),
        ("convert h.csv -o out.csv --labels-to gone/labels.csv", "gone is not a folder"),
        ("fill later.csv --config site.toml -o h.csv", "h.csv is also an input"),
        ("fill h.csv -o out.csv --cells out.csv", "named for two outputs"),
        ("fill h.csv -o out.xlsx", "writes CSV; name it out.csv"),
    ],
)
def test_a_wrong_file_gives_one_message_and_changes_nothing(line, complaint):
    (said,) = kith(*line.split(), exits=2).stderr.splitlines()
    assert complaint in said
    assert {path.name: path.read_text() for path in Path().iterdir()} == FILES


def test_the_labels_of_a_config_also_go_with_a_history_that_the_command_names():
    assert load_job(Site.load([Path("site.toml")]), [Path("later.csv")], None).labels.names == ("Cook",)
