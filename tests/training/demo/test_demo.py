import json
import os
import pty
import re
import subprocess
import sys
from types import SimpleNamespace
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from tests.support.commands import kith
from training.console import is_installed
from training.demo.narrator import Narrator


def test_with_no_terminal_it_ends_by_itself_and_every_scene_gets_its_answer():
    shown = kith("demo", "--seconds", 1).stdout
    for answer in (
        "Went out of the front door at 02:30, in the night, and has not come back. [care]",
        "Not up by 0",
        "living/temperature has sent nothing",
        "living/temperature would read",
        "[faults]",
        "[anomaly]",
        "[forecast]",
        "cooking",
    ):
        assert answer in shown, shown
    assert "ALERT" not in shown[: shown.index("meanwhile")]
    assert len(re.findall(r"ALERT +freezer/", shown)) == 1, shown
    assert re.search(r"update +freezer/temperature is above -12 °C", shown), shown


def test_lines_are_told_in_the_order_of_the_day_and_a_clearing_names_its_alert(capsys):
    narrator = Narrator()
    narrator.say("2026-01-05T08:00:00Z", "meanwhile", "a caption")
    for clock, state in (("02:30", "open"), ("02:45", "open"), ("09:00", "cleared")):
        alert = {"id": "a", "time": f"2026-01-05T{clock}:00Z", "state": state, "source": "rule", "message": "Left."}
        narrator.hear(SimpleNamespace(topic="kith/demo/alerts", payload=json.dumps(alert).encode()))
    narrator.finish()
    assert capsys.readouterr().out.splitlines() == [
        "02:30  ALERT     Left. [rule]",
        "02:45  update    Left. [rule]",
        "08:00  meanwhile a caption",
        "09:00  cleared   the alert of 02:30 [rule]",
    ]


@pytest.mark.skipif(not is_installed(), reason="needs the extra `console`")
def test_at_a_terminal_it_stays_on_a_console_that_can_teach_until_it_is_stopped(tmp_path):
    briefly = "from training.demo import show; show.TRAINING_DAYS, show._OPTIMISER_STEPS = 3, 10"
    code = f"import webbrowser; webbrowser.open = print; {briefly}; from training.cli import main; main()"
    screen, terminal = pty.openpty()
    options = {"stdin": terminal, "stdout": terminal, "env": os.environ | {"TMPDIR": str(tmp_path)}}
    with subprocess.Popen([sys.executable, "-c", code, "demo", "--seconds", "1"], **options, process_group=0) as demo:
        os.close(terminal)
        try:
            shown = b""
            while b"Ctrl-C ends" not in shown:
                shown += os.read(screen, 4096)
            address = re.search(r"http://127\.0\.0\.1:\d+/", shown.decode())[0]
            body = json.dumps({"label": "thawing", "sensor": "freezer/temperature"}).encode()
            teach = Request(f"{address}api/gateways/demo/teach", body, {"x-kithwatch": "1"})
            assert json.load(build_opener(ProxyHandler({})).open(teach, timeout=90))["label"] == "thawing"
        finally:
            demo.terminate()  # unlike Ctrl-C, this does not reach its broker and agent
        assert demo.wait(90) == 0
    os.close(screen)
    assert not list(tmp_path.glob("kith-demo-*"))
    with pytest.raises(ProcessLookupError):
        os.killpg(demo.pid, 0)
