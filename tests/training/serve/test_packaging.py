"""The files that keep `kith serve` running. No container is built here."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import tomllib

import pytest

from tests.support.paths import ROOT
from training.cli.commands.serve import command

FOLDER = ROOT / "packaging/serve"
UNIT = (FOLDER / "kithwatch-serve.service").read_text()
CONTAINERFILE = (FOLDER / "Containerfile").read_text()


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_systemd_takes_the_unit_and_finds_it_hardened(tmp_path):
    (unit := tmp_path / "kithwatch-serve.service").write_text(
        UNIT.replace("/opt/kithwatch-serve/bin/kith", sys.executable)
    )
    verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True, check=True)
    assert "kithwatch" not in verified.stdout + verified.stderr
    subprocess.run(["systemd-analyze", "security", "--offline=true", "--threshold=20", unit], check=True)


def test_both_start_the_command_with_options_that_it_has():
    in_unit = shlex.split(re.search("^ExecStart=(.*)", UNIT, re.MULTILINE)[1])
    in_container = json.loads(re.search("^ENTRYPOINT (.*)", CONTAINERFILE, re.MULTILINE)[1])
    for _, name, *words in (in_unit, in_container):
        assert name == command.name
        assert command.make_context(name, words).params["root"].is_absolute()


def test_the_container_is_given_every_package_and_extra():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    copied = re.findall("^!(.*)", (FOLDER / "Containerfile.dockerignore").read_text(), re.MULTILINE)
    packages = [each.rstrip("*") for each in project["tool"]["setuptools"]["packages"]["find"]["include"]]
    assert set(copied) >= {*packages, project["project"]["readme"]}
    extras = re.search("^ARG EXTRAS=(.*)", CONTAINERFILE, re.MULTILINE)[1].split(",")
    assert set(extras) <= set(project["project"]["optional-dependencies"])
