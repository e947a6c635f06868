"""Drafting site.toml again, after its owner has changed it."""

from edge_runtime.data.sensors import Sensor
from edge_runtime.data.source import Source
from training.config.site import Site
from training.serve.owner.findings import SetupFindings
from training.serve.owner.site_file import SiteFile
from training.survey.found import Found, Survey


def heard(*devices):
    sources = {device: Source(topic=f"home/{device}") for device in devices}
    return Survey([Found(each, "temperature", source, name=f"{each}/temperature") for each, source in sources.items()])


def test_new_findings_are_added_and_the_owners_keys_comments_and_deletions_stay(tmp_path):
    file = SiteFile(tmp_path / "site.toml")
    findings = SetupFindings()
    findings.add(heard("attic", "hall", "shed"))
    findings.redraft(file, Site.from_table({}, folder=tmp_path), tmp_path)
    file.change({("sensors", "hall/temperature", "history_name"): "mine", ("sensors", "shed/temperature"): None})
    file.path.write_text("# Ask Ada about the attic.\n" + file.text())

    findings.add(heard("cellar"))
    findings.exports = ["old.csv"]
    findings.exported = [Sensor(name=name) for name in ("T1", "T2", "T3", "T4")]
    findings.pairs = {"attic/temperature": "T1", "hall/temperature": "T2", "shed/temperature": "T3"}
    findings.redraft(file, file.site(), tmp_path)

    sensors = file.site().sensors
    assert {name: given.history_name for name, given in sensors.items() if not given.ignore} == {
        "attic/temperature": "T1",
        "cellar/temperature": "",
        "hall/temperature": "mine",
    }
    assert sensors["cellar/temperature"].source == Source(topic="home/cellar")
    assert file.site().history.files == ("old.csv",)
    assert file.text().startswith("# Ask Ada about the attic.\n")
    assert "ignore = true # CHECK: in the history" in file.text()
