"""The checks, in an order in which each one's failure explains the later ones'."""

import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from edge_runtime.agent.admin.ownership import become_owner_of
from edge_runtime.agent.config import GatewayConfig
from edge_runtime.agent.doctor import machine
from edge_runtime.agent.doctor.finding import Finding
from edge_runtime.errors import KithError


def examine(config: GatewayConfig, named: Path | None, seconds: float) -> Iterator[Finding]:
    become_owner_of(config.folder)  # so that it finds what the agent's own user cannot read or write
    yield from machine.check_platform()
    yield machine.check_disk(config)
    yield machine.check_trust(config)
    if config.trust:
        yield machine.check_key(config)
    if (runtime := machine.check_runtime(b"")).level == "FAIL":
        yield from (machine.check_clock(), runtime)
        return
    from edge_runtime.agent.doctor.listening import Listening, last_of_each
    from edge_runtime.agent.doctor.recorded import last_recorded
    from edge_runtime.agent.doctor.sensors import check_sensors
    from edge_runtime.bundle.bundle import Bundle

    manifest = None
    try:
        if path := named or _running(config):
            manifest = (bundle := Bundle.read(path)).manifest
            yield Finding("ok", "bundle", f"{path}: {', '.join(manifest.tasks) or 'recording only'}")
            runtime = machine.check_runtime(bundle.to_bytes())
        else:
            yield Finding("warn", "bundle", "none yet, so no sensor is checked; name one, or run `kith deploy`")
    except KithError as error:
        yield Finding("FAIL", "bundle", str(error))
    yield runtime
    yield machine.check_clock(manifest.trained_on[1] if manifest and manifest.trained_on else 0)
    sensors = tuple(sensor for sensor in manifest.sensors if not sensor.ignored) if manifest else ()
    with closing(Listening(config, sensors)) as listening:
        listening.listen(seconds)
        yield from listening.findings()
        connected = any(link.connected for link in listening.links.values())
    newest = listening.newest
    try:
        newest = last_of_each(newest, last_recorded(config, sensors)) if sensors else newest
    except (KithError, OSError) as error:
        yield Finding("warn", "sensors", f"the recording was not read: {error}")
    if sensors and (connected or len(newest)):
        now = int(newest.time.max(initial=0)) if config.clock == "data" else time.time_ns() // 1000
        yield from check_sensors(config.wired(sensors), newest, listening.samples, seconds, now)


def _running(config: GatewayConfig) -> Path | None:
    """The bundle that the agent last started on or switched to."""
    from edge_runtime.updates.slots import Slots

    slots = Slots(config.folder)
    return slots.path(slots.record.active) if slots.record.active else config.bundle
