"""What any command can meet: odd arguments, files, output and signals."""

import subprocess
import sys
from pathlib import Path

import pytest

from edge_runtime.data.sensors import Sensor
from tests.support.commands import kith
from tests.support.sites import recording_bundle, saved
from training.config.site import Site
from training.core.loading import load_job


@pytest.fixture
def files(tmp_path):
    (history := tmp_path / "history.csv").write_text("time,t\n2026-01-05T00:00:00Z,1\n2026-01-05T00:01:00Z,2\n")
    return saved(recording_bundle(Sensor(name="t")), tmp_path / "site.kith"), history


def test_an_argument_that_is_not_utf8_is_a_mistake(files):
    assert "not UTF-8" in kith("replay", *files, "--set", "site.name=K\udcfcche", exits=2).stderr


def test_a_speed_that_is_no_number_is_a_mistake(files, live):
    assert "--speed" in kith("replay", *files, "--to", live.new_broker().url, "--speed", "nan", exits=2).stderr


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_output_to_a_full_disk_is_one_message(files):
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-c", "from training.cli import main; main()", "inspect", files[0]]
        ended = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (ended.returncode, ended.stderr) == (2, "Error: cannot write the output: No space left on device\n")


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_while_an_output_is_written_leaves_nothing_even_if_it_comes_twice(files, tmp_path, name):
    script = (
        "import os, signal; from training.cli import main; unlink = os.unlink;"
        "signal.signal(signal.SIGHUP, signal.SIG_DFL);"
        f"os.fsync = lambda _: signal.raise_signal(signal.{name});"
        "os.unlink = lambda *words, **more: (os.fsync(0), unlink(*words, **more)); main()"
    )
    (folder := tmp_path / "out").mkdir()
    command = [sys.executable, "-c", script, "convert", files[1], "-o", folder / "out.csv"]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (ended.returncode, ended.stderr.split()[-1], list(folder.iterdir())) == (1, "Aborted!", [])


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT"])
def test_a_signal_while_the_agent_warms_up_is_a_clean_stop(files, live, name):
    """During a bundle's trial, any other end counts as a crash."""
    script = (
        "import signal; from edge_runtime.agent import cli; from edge_runtime.agent.parts import warming;"
        f"warming.Warming.from_recording = lambda *_: signal.raise_signal(signal.{name}); cli.main()"
    )
    command = [sys.executable, "-c", script, "run", files[0], "--state", live.folder, "--broker", live.new_broker().url]
    assert subprocess.run(command, check=False, timeout=90).returncode == 0


def test_column_order_and_late_decimals_do_not_change_what_is_replayed(tmp_path):
    bundle, rows = recording_bundle(Sensor(name="a"), Sensor(name="b")), [(20, 1)] * 2000 + [(20.5, 2)]
    for header, line in (("time,a,b", "{0},{1:.1f},{2:.1f}"), ("b,time,a", "{2},{0},{1}")):
        lines = [line.format(1_767_571_200 + 60 * number, *row) for number, row in enumerate(rows)]
        (path := tmp_path / "history.csv").write_text("\n".join([header, *lines]))
        readings = load_job(Site.load(), [path], None, bundle).history.readings
        assert list(zip(*(readings.value[readings.sensor == column] for column in (0, 1)), strict=True)) == rows
