"""The checks that need no broker. Nothing here imports onnxruntime, since that may be what crashes."""

import ctypes
import os
import platform
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from edge_runtime import __version__
from edge_runtime.agent.config import GatewayConfig
from edge_runtime.agent.doctor.finding import Finding
from edge_runtime.errors import KithError
from edge_runtime.times import DAY, iso
from edge_runtime.updates.gateway_key import public_half, read_gateway_key
from edge_runtime.updates.trust_store import read_trust

_LEAST_MEMORY_MIB = 400
_LEAST_DISK_MIB = 50
_EARLIEST = 1_767_225_600_000_000
"""The start of 2026, before which there was no Kithwatch."""
_TIME_ERROR = 5
_CONTROLLERS = Path("/sys/fs/cgroup/cgroup.controllers")
_TRY_RUNTIME = """
import sys
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.engine.engine import Engine
if content := sys.stdin.buffer.read():
    Engine(Bundle.from_bytes(content))
print(sys.modules["onnxruntime"].__version__)
"""


def check_platform() -> Iterator[Finding]:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
    about = f"Kithwatch {__version__}, Python {platform.python_version()}, {platform.machine()}, {memory:,} MiB"
    if sys.maxsize < 2**32:
        yield Finding("FAIL", "platform", f"{about}: this Python is 32-bit; install a 64-bit system")
    elif memory < _LEAST_MEMORY_MIB:
        yield Finding("warn", "platform", f"{about}: little memory to check an update beside the running bundle")
    else:
        yield Finding("ok", "platform", about)
    if Path("/run/systemd/system").is_dir() and _CONTROLLERS.exists() and "memory" not in _CONTROLLERS.read_text():
        remedy = "add cgroup_enable=memory to its command line (cmdline.txt on a Pi)"
        yield Finding("warn", "platform", f"the kernel ignores the service's memory cap; {remedy}")


def check_runtime(bundle: bytes) -> Finding:
    """Loads onnxruntime, and runs the self-tests of the bundle if there is one."""
    env = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    done = subprocess.run([sys.executable, "-P", "-c", _TRY_RUNTIME], input=bundle, capture_output=True, env=env)
    if not done.returncode:
        tested = " and passes the bundle's self-tests" if bundle else ""
        return Finding("ok", "runtime", f"onnxruntime {done.stdout.split()[-1].decode()} loads{tested}")
    if done.returncode < 0:
        return Finding("FAIL", "runtime", f"onnxruntime crashes here (signal {-done.returncode}); try another version")
    last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return Finding("FAIL", "runtime", last_line.replace(f"{KithError.__module__}.KithError", "the bundle"))


def check_clock(trained_until: int = 0) -> Finding:
    now = time.time_ns() // 10**9 * 10**6
    if now < max(_EARLIEST, trained_until - DAY):
        return Finding("FAIL", "clock", f"{iso(now)} is before the bundle or Kithwatch was made; set up NTP")
    if sys.platform != "linux":
        return Finding("ok", "clock", iso(now))
    if ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(512)) in (-1, _TIME_ERROR):  # all zero only reads
        return Finding("warn", "clock", f"{iso(now)}, not known to be synchronised; see: timedatectl")
    return Finding("ok", "clock", f"{iso(now)}, synchronised")


def check_disk(config: GatewayConfig) -> Finding:
    folder = config.folder
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.exists(each))  # noqa: PTH110
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        return Finding("FAIL", "disk", f"cannot write to {nearest}; run this with sudo, or as the agent's user")
    if foreign := [file for file in folder.rglob("*") if file.exists() and not os.access(file, os.W_OK)]:
        return Finding("FAIL", "disk", f"cannot write to {foreign[0]}; give it to the agent's user with chown")
    free = shutil.disk_usage(nearest).free >> 20
    recorded = sum(file.stat().st_size for file in folder.glob("recording.db")) >> 20
    about = f"{free:,} MiB free for {folder}, {recorded:,} MiB recorded"
    if free < _LEAST_DISK_MIB:
        return Finding("FAIL", "disk", f"{about}: too little to record or update; make room")
    if free + recorded < config.recording.max_mib + _LEAST_DISK_MIB:
        return Finding("warn", "disk", f"{about}: the recording could fill it; lower recording.max_mib")
    if damaged := next(folder.glob("*.damaged-*"), None):
        return Finding("warn", "disk", f"{about}: {damaged.name} was set aside, so the card may be failing")
    return Finding("ok", "disk", about)


def check_key(config: GatewayConfig) -> Finding:
    try:
        key = read_gateway_key(config.folder)
    except KithError as error:
        return Finding("FAIL", "key", str(error))
    return Finding("ok", "key", public_half(key) if key else "none yet; the agent makes it when it starts")


def check_trust(config: GatewayConfig) -> Finding:
    if config.trust is None:
        return Finding("warn", "trust", "no trust file, so updates and signed commands are refused; give --trust")
    try:
        return Finding("ok", "trust", f"{config.trust}, version {read_trust(config.trust).keys.version}")
    except KithError as error:
        return Finding("FAIL", "trust", str(error))
