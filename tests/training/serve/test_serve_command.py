"""`kith serve` as a process, with a real broker, a real agent and a loopback webhook."""

import json
import signal
import subprocess
import sys
from urllib.request import Request, urlopen

import pytest

from edge_runtime.data.sensors import Sensor
from edge_runtime.times import MINUTE
from tests.support.commands import kith
from tests.support.live import needs_mosquitto, wait_for
from tests.support.sites import recording_bundle, saved
from tests.support.webhook import SECRET

WITHOUT_TORCH = "import sys; sys.modules['torch'] = sys.modules['onnx'] = None; from training.cli import main; main()"


class Served:
    """With no torch, as on a NAS."""

    def __init__(self, live, *words):
        self.folder, self.log, self.process = live.folder / "served", live.folder / "serve.log", None
        self.words = ["serve", "--broker", live.broker.url, "--dir", self.folder, "--port", "0", *words]
        self.folder.mkdir()

    def start(self):
        with self.log.open("a") as log:
            command = [sys.executable, "-c", WITHOUT_TORCH, *map(str, self.words)]
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True)
        self.address = self.process.stdout.readline().partition("?")[0]
        assert self.address, self.log.read_text()

    def stop(self, how=signal.SIGKILL):
        self.process.send_signal(how)
        self.process.stdout.close()
        return self.process.wait(60)

    def overview(self):
        with urlopen(Request(f"{self.address}api/fleet", headers={"x-kithwatch": "1"})) as response:
            return json.load(response)


class Cellar:
    """A gateway with a leak sensor, on the readings' own clock, so that an alert clears at once."""

    def __init__(self, live, *options):
        sensor = Sensor(name="cellar/water", high=0.5)
        self._live, self._words = live, [saved(recording_bundle(sensor, step=60), live.folder / "site.kith"), *options]
        self._instant = 4_102_444_800 * 10**6  # later than the start of `kith serve`, whenever this runs
        self.start()

    def start(self):
        self.agent = self._live.agent(*self._words, "--set", "clock=data")

    def read(self, value, announced):
        heard = self._live.listener.heard
        before = len(heard("kith/gw/alerts"))
        for _ in range(9):
            self._instant += MINUTE
            self._live.listener.send("cellar/water", value, self._instant)
        wait_for(lambda: any(each["state"] == announced for each in heard("kith/gw/alerts")[before:]), announced)


@pytest.fixture
def serve(live):
    started = []

    def make(*words):
        started.append(Served(live, *words))
        return started[-1]

    yield make
    for each in started:
        each.stop()
        print(each.log.read_text())


@needs_mosquitto
def test_nothing_is_lost_or_repeated_while_the_service_fails_and_serve_is_killed(live, serve, webhook):
    cellar = Cellar(live)
    served = serve("--notify", webhook.url)
    (served.folder / "serve.toml").write_text('[notifications]\naway_after = "3s"')
    served.start()
    webhook.answer = lambda _: 503
    cellar.read(1, "open")
    wait_for(lambda: "HTTP status 503" in str(served.overview()["serve"]["problems"]), "the console to tell of it")
    pages = json.dumps(served.overview())
    served.stop()
    cellar.read(0, "cleared")
    cellar.read(1, "open")  # this one comes and goes while nobody listens
    cellar.read(0, "cleared")
    webhook.answer = lambda _: 200
    served.start()

    def told():
        return [
            line
            for each in webhook.taken
            for line in f"{each['title']}\n{each['message']}".split("\n")
            if ": gw" in line
        ]

    wait_for(lambda: len(told()) >= 4)
    assert served.stop(signal.SIGTERM) == 0
    served.start()
    cellar.agent.kill()
    webhook.wait("The gateway gw is away")
    assert told() == ["Critical: gw", "Cleared: gw", "Critical: gw", "Cleared: gw"]

    served.stop(signal.SIGTERM)
    live.broker.stop()
    served.start()  # as after a power cut that the broker did not survive
    webhook.wait("The broker is away")
    live.broker.start()
    webhook.wait("The broker is back")
    assert webhook.titles.count("The gateway gw is away") == 1
    stored = b"".join(file.read_bytes() for file in (served.folder / "serve").iterdir())
    assert SECRET not in pages + served.log.read_text() + stored.decode("latin-1")
    assert {file.stat().st_mode & 0o077 for file in (served.folder / "serve").iterdir()} == {0}


def test_with_keys_but_no_root_key_it_recovers_an_alert_that_the_broker_lost(live, serve, webhook, keys, monkeypatch):
    cellar = Cellar(live, "--trust", keys.folder / "trust.json")
    next(keys.folder.glob("root-*.key")).unlink()
    monkeypatch.setenv("KITH_NOTIFY", webhook.url)
    served = serve("--keys", keys.folder)
    served.start()
    served.stop()
    cellar.read(1, "open")
    cellar.read(0, "cleared")
    cellar.agent.stop()  # a running agent would send again what the broker took just before it died
    live.broker.stop()
    live.broker.start()
    live.listener = live.listen()
    cellar.start()
    served.start()
    assert "cellar/water is no longer above 0.5" in webhook.wait("Critical, since cleared: gw")["message"]


@pytest.mark.parametrize(
    ("settings", "words", "said"),
    [
        ("", ["--notify", f"nosuch://{SECRET}"], "URL 1 is not one"),
        ('[notifications]\nquiet_hours = ["22", "7 pm"]', [], "not a local time of day"),
        (f'[notifications]\nto = "json://127.0.0.1/{SECRET}"', [], "notifications.to"),
        ("", [], "cannot reach the broker"),
    ],
)
def test_a_mistake_is_refused_and_nothing_is_written(live, tmp_path, settings, words, said):
    (folder := tmp_path / "served").mkdir()
    (folder / "serve.toml").write_text(settings)
    broker = live.new_broker(start=False)
    refusal = kith("serve", "--broker", broker.url, "--dir", folder, "--port", 0, *words, exits=2).stderr
    assert said in refusal
    assert SECRET not in refusal
    assert [file.name for file in folder.iterdir()] == ["serve.toml"]


def test_without_torch_a_command_that_trains_says_what_to_install(home, tmp_path):
    words = ["train", home.earlier, "-o", tmp_path / "site.kith"]
    done = subprocess.run([sys.executable, "-c", WITHOUT_TORCH, *words], capture_output=True, text=True)
    assert (done.returncode, 'pip install ".[train]"' in done.stderr) == (2, True), done.stderr
