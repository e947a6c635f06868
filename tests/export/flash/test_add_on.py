"""The add-on's start script, against a stand-in for Home Assistant's Supervisor. No image is built."""

import json
import runpy
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml

from edge_runtime import __version__
from edge_runtime.agent.cli.commands.run import command
from edge_runtime.agent.config import load_config
from tests.support.paths import ROOT

ADD_ON = ROOT / "packaging/home-assistant"
agent_command = runpy.run_path(str(ADD_ON / "start.py"))["agent_command"]


class Supervisor(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.headers["Authorization"] == "Bearer token" else 401)
        self.end_headers()
        found = {"host": "core-mosquitto", "port": 1883, "ssl": False, "username": "addons", "password": "theirs"}
        self.wfile.write(json.dumps({"result": "ok", "data": found}).encode())


@pytest.fixture
def started(tmp_path, monkeypatch):
    def start(**options):
        (tmp_path / "options.json").write_text(json.dumps({"gateway": "home"} | options))
        words, variables = agent_command(tmp_path, tmp_path, f"http://127.0.0.1:{server.server_port}/services/mqtt")
        given = command.make_context("run", words[2:]).params
        broker = load_config(given["path"], given["overrides"], given["broker"]).broker
        return broker.url, broker.username, variables.get("KITH_BROKER_PASSWORD")

    monkeypatch.setenv("SUPERVISOR_TOKEN", "token")
    with HTTPServer(("127.0.0.1", 0), Supervisor) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield start
        server.shutdown()


def test_home_assistants_login_goes_only_to_its_own_broker(started, tmp_path):
    assert started() == ("mqtt://core-mosquitto:1883", "addons", "theirs")
    assert started(username="123", password="mine") == ("mqtt://core-mosquitto:1883", "123", "mine")
    assert started(broker="mqtt://other") == ("mqtt://other", "", None)
    (tmp_path / "gateway.toml").write_text('[broker]\nurl = "mqtt://third"\n')
    assert started() == ("mqtt://third", "", None)


def test_no_broker_is_said_plainly(started, monkeypatch):
    monkeypatch.setenv("SUPERVISOR_TOKEN", "wrong")
    with pytest.raises(SystemExit, match="set the option `broker`"):
        started()


def test_its_version_is_the_agents_and_its_folder_is_mapped_by_the_supervisors_current_name():
    config = yaml.safe_load((ADD_ON / "config.yaml").read_text())
    assert config["version"] == __version__
    assert config["map"] == [{"type": "app_config", "read_only": True}]
