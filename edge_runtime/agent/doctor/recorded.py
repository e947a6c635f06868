"""The recording's last word on each sensor. Most report too rarely to be heard while the doctor listens."""

import time
from collections.abc import Sequence
from contextlib import closing

from edge_runtime.agent.config import GatewayConfig
from edge_runtime.agent.parts.state_folder import InUse, owning
from edge_runtime.agent.services.last_readings import ANSWER, QUESTION
from edge_runtime.data.packing import unpack_history
from edge_runtime.data.readings import NO_READINGS, Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.errors import KithError
from edge_runtime.storage.recording import Recording
from edge_runtime.times import NEVER

_ANSWER_S = 30.0


def last_recorded(config: GatewayConfig, sensors: Sequence[Sensor]) -> Readings:
    if not (config.folder / "recording.db").exists():
        return NO_READINGS
    try:
        with owning(config.folder), closing(Recording(config.folder, config.recording)) as recording:
            return recording.newest_before(NEVER, sensors)
    except InUse:
        pass
    answer = config.folder / ANSWER
    give_up = time.monotonic() + _ANSWER_S
    answer.unlink(missing_ok=True)
    (config.folder / QUESTION).touch()
    while not answer.exists():
        if time.monotonic() > give_up:
            raise KithError("the running agent does not answer; it may be warming, so try again in some minutes")
        time.sleep(0.1)
    history = unpack_history(answer.read_bytes())
    answer.unlink()
    return history.for_sensors(sensors).readings
