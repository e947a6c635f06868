"""Flashes a card, boots its first-boot file in an emulated arm64 Debian, and compares that agent with this machine.

As root, from the repository's root: python -m benchmarks.arm64 FOLDER [--suite trixie]
It needs mmdebstrap, qemu-user-static, mosquitto and cloud-init. FOLDER keeps the base system and the bundle of the
simulated home for the next run. It ends with an error at the first check that fails.
"""

import argparse
import json
import os
import socket
import subprocess
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from benchmarks.debian_root import DebianRoot, enter_private_namespace, run
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.tasks import GRAPH_TASKS
from edge_runtime.times import HOUR, iso
from export.keys import Keys
from export.releases import release_file, sign_release
from tests.support.commands import kith
from tests.support.live import Live, wait_for
from tests.support.sites import SimulatedSite, recording_bundle

HOURS = 20
TOLERANCE = 2e-3
PATIENCE_S = 1800
PASSWORD = "only this gateway's"
OWNERS_FILES = {
    "bookworm": {"firstrun.sh": "#!/bin/bash\nset +e\ntouch /run/own\nrm -f /boot/firmware/firstrun.sh\nexit 0\n"},
    "trixie": {"user-data": "#cloud-config\nhostname: pi\nruncmd:\n  - touch /run/own\n", "meta-data": ""},
}


def check(passed: object, what: str) -> None:
    if not passed:
        raise SystemExit(f"FAILED: {what}")
    print(f"ok  {what}", flush=True)


def first_boot(root: DebianRoot, suite: str, *flash: object) -> Path:
    (card := root.path / "boot/firmware").mkdir(parents=True)
    for name, text in OWNERS_FILES[suite].items():
        (card / name).write_text(text)
    kith("flash", *flash, "-o", card)
    (package,) = card.glob("*.deb")
    check(package.stat().st_size < 50e6, f"the package is {package.stat().st_size / 1e6:.1f} MB")
    check("Valid" in run("cloud-init", "schema", "--config-file", card / "user-data"), "cloud-init takes user-data")
    if suite == "bookworm":
        root.offline("/boot/firmware/firstrun.sh")
    else:  # cloud-init joins these into one script
        root.offline("sh", "-c", "\n".join(yaml.safe_load((card / "user-data").read_text())["runcmd"]))
    log = (card / "kithwatch/install.log").read_text()
    check("Kithwatch is installed" in log and "does not load" not in log, f"dpkg -i with no network:\n{log}")
    check((root.path / "run/own").exists(), "the owner's own commands ran")
    check(
        not any(PASSWORD.encode() in file.read_bytes() for file in card.rglob("*") if file.is_file()), "no secret left"
    )
    secret = root.offline("stat", "--format=%U:%G %a", "/etc/kithwatch/secrets/broker.password").strip()
    check(secret == "root:kithwatch 640", f"the password is {secret}")
    check((root.path / "etc/systemd/system/multi-user.target.wants/kithwatch.service").is_symlink(), "enabled")
    check(
        not (said := root.offline("systemd-analyze", "verify", "kithwatch.service")), f"systemd-analyze verify {said}"
    )
    return Path("/boot/firmware", package.name)


def difference(ours: Any, theirs: Any) -> float:
    """The largest one, relative for numbers above 1. Anything else that is not equal is infinitely far."""
    if isinstance(ours, dict) and isinstance(theirs, dict) and ours.keys() == theirs.keys():
        return max((difference(ours[key], theirs[key]) for key in ours), default=0.0)
    if isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        return max(map(difference, ours, theirs), default=0.0)
    if isinstance(ours, float) and isinstance(theirs, float):
        return abs(ours - theirs) / max(1, abs(ours))
    return 0.0 if ours == theirs else np.inf


def compare_results(live: Live, home: SimulatedSite) -> None:
    simulated = home.simulated
    end = home.split + HOURS * HOUR
    gap = (simulated.time > home.split + 8 * HOUR) & (simulated.time < home.split + 10 * HOUR)
    simulated.measured["living/temperature"][gap] = np.nan  # so that `fill` has something to say
    history = simulated.write_history(live.folder / "day.csv", home.split, end + HOUR)
    here = [json.loads(line) for line in kith("replay", home.bundle(), history).stdout.splitlines()]
    kith("replay", home.bundle(), history, "--to", live.broker.url.replace("//", "//workstation:secret@"))
    live.listener.wait("kith/pi/forecast", lambda result: result["time"] > iso(end), PATIENCE_S)
    for task in GRAPH_TASKS:
        ours, theirs = (
            sorted(
                (r for r in results if r["task"] == task and r["time"] < iso(end)), key=lambda r: r.get("sensor", "")
            )
            for results in (here, live.listener.heard(f"kith/pi/{task}/#"))
        )
        apart = difference(ours, theirs)
        check(ours and apart <= TOLERANCE, f"{task}: {len(theirs)} of {len(ours)} results, at most {apart:.1g} apart")


def install_as_root(root: DebianRoot, keys: Keys, bundle: Bundle, beside: str) -> None:
    content = bundle.to_bytes()
    (root.path / "root/update").write_bytes(release_file(sign_release(keys, content), content))
    said = root.offline("kith-agent", "install", "/root/update").strip()
    owners = Counter(file.lstat().st_uid for file in (root.path / "var/lib/kithwatch").rglob("*"))
    check(len(owners) == 1 and 0 not in owners, f"sudo kith-agent install, {beside}, leaves no file of root's: {said}")


def life_of_a_gateway(live: Live, root: DebianRoot, home: SimulatedSite, suite: str, options: list[object]) -> None:
    (logins := live.folder / "logins").write_text(f"pi:{PASSWORD}\nworkstation:secret\n")
    run("mosquitto_passwd", "-U", logins)
    url = live.new_broker("allow_anonymous false", f"password_file {logins}").url
    live.listen(url=url.replace("//", "//workstation:secret@"))
    keys = Keys.create(live.folder / "keys", "benchmark")
    os.environ["KITH_GATEWAY_PASSWORD"] = PASSWORD
    options += ["--set", "clock=data", "--set", "publish=every", "--set", "updates.check_timeout=10m"]
    package = first_boot(
        root, suite, home.bundle(), "--keys", keys.folder, "--broker", url, "--gateway", "pi", *options
    )

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(root.path / "run/notify"))
        systemd.settimeout(PATIENCE_S)
        (root.path / "run/notify").chmod(0o777)
        agent = subprocess.Popen(
            root.command("env", "NOTIFY_SOCKET=/run/notify", "kith-agent", "run", user="kithwatch")
        )
        check(b"READY=1" in systemd.recv(99), "the agent, as its own user, says that it is ready")
    live.listener.wait("kith/pi/availability", "online".__eq__, PATIENCE_S)
    compare_results(live, home)
    report = subprocess.run(root.command("kith-agent", "doctor", "--listen", "2s"), capture_output=True, text=True)
    check("aarch64" in report.stdout and not report.returncode, f"sudo kith-agent doctor:\n{report.stdout}")
    sensors = Bundle.read(home.bundle()).manifest.sensors
    install_as_root(root, keys, recording_bundle(*sensors, step=300), "beside the agent")
    agent.terminate()
    check(agent.wait() == 0, "the agent stops cleanly")
    install_as_root(root, keys, recording_bundle(*sensors, step=600), "with the agent stopped")

    def kept() -> dict[Path, bytes]:
        files = (file for name in ("etc", "var/lib") for file in (root.path / name / "kithwatch").rglob("*"))
        return {file: file.read_bytes() for file in files if file.is_file()}

    before = kept()
    root.offline("dpkg", "--install", package)
    check(kept() == before, f"an upgrade keeps all {len(before)} files of settings and state")
    run(*root.command("dpkg", "--purge", "kithwatch"))
    wait_for(lambda: live.listener.heard("kith/pi/status")[-1] == "", "the status to be cleared")
    check(not kept() and not (root.path / "opt/kithwatch").exists(), "a purge clears its files and retained topics")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--suite", choices=list(OWNERS_FILES), default="bookworm")
    parser.add_argument("--package", help="one that `kith flash` built earlier")
    given = parser.parse_args()
    enter_private_namespace()
    (folder := given.folder.resolve()).mkdir(exist_ok=True)
    system = DebianRoot(folder, given.suite, "arm64")
    with tempfile.TemporaryDirectory() as scratch, closing(Live(Path(scratch))) as parts:
        reuse: list[object] = ["--package", given.package] if given.package else []
        life_of_a_gateway(parts, system, SimulatedSite(folder), given.suite, reuse)
