"""The gateway that `kith serve` runs on its own machine: the ordinary agent, started again whenever it ends."""

import logging
import threading
import time
from contextlib import suppress

import tomli_w

from edge_runtime.agent.admin.leaving import leave_brokers
from edge_runtime.agent.config import load_config
from edge_runtime.errors import KithError
from edge_runtime.mqtt.broker import BrokerSettings
from edge_runtime.settings import plain
from export.keys import TRUST_FILE
from training.serve.child import Child, run_command
from training.serve.folder import ServeFolder, write_secret

log = logging.getLogger(__name__)
_RETRY_S = (1.0, 60.0)
"""The shortest and the longest wait before the next start. One that ran for the longest counts as having worked."""
_HEADING = "# `kith serve` writes this at each start, from `[broker]` and `[local_gateway]` in serve.toml.\n"


class LocalGateway:
    """Runs from when it is made until it is closed. `table` is its gateway.toml, less what `kith serve` knows."""

    def __init__(self, folder: ServeFolder, broker: BrokerSettings, table: dict[str, object]) -> None:
        self.problem = ""
        known = {
            "state": folder.state / "gateway",
            "trust": folder.keys / TRUST_FILE,
            "bundle": folder.first_bundle if folder.first_bundle.exists() else None,
            "broker": broker,
        }
        self._config = folder.state / "gateway.toml"
        whole = {key: plain(value) for key, value in known.items() if value} | table
        write_secret(self._config, _HEADING + tomli_w.dumps(whole))
        self._stopping = threading.Event()
        self._starting = threading.Lock()
        self._child: Child | None = None
        self._thread = threading.Thread(target=self._run, name="gateway", daemon=True)
        self._thread.start()

    def close(self) -> None:
        with self._starting:
            self._stopping.set()
        if self._child:
            self._child.stop()
        self._thread.join()

    def uninstall(self) -> None:
        """Stops it, and clears what it has left on the broker and in Home Assistant."""
        self.close()
        try:
            leave_brokers(load_config(self._config))
        except KithError as error:
            log.warning("the broker still lists the gateway that ran on this machine: %s", error)

    def _run(self) -> None:
        wait_s = 0.0
        while not self._stopping.wait(wait_s):
            started = time.monotonic()
            with self._starting:
                if self._stopping.is_set():
                    return
                self._child = Child(run_command, "edge_runtime.agent.cli", ["run", "--config", self._config], {})
            self.problem = ""
            with suppress(KithError):
                self._child.result()
            has_worked = time.monotonic() - started >= _RETRY_S[1]
            wait_s = _RETRY_S[0] if has_worked else min(max(2 * wait_s, _RETRY_S[0]), _RETRY_S[1])
            if not self._stopping.is_set():
                self.problem = "The gateway on this machine has stopped. The log of kith serve says why."
                log.warning("the gateway on this machine has stopped; starting it again in %g s", wait_s)
