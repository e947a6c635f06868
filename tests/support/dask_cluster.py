"""A Dask scheduler and workers on loopback, each a process of its own, with nothing to restart a worker."""

import subprocess
import sys

import psutil

from tests.support.live import wait_for
from training.demo.embedded_broker import free_port, is_listening


class DaskCluster:
    def __init__(self, folder, workers):
        port = free_port()
        self.address, self._folder, self._processes = f"tcp://127.0.0.1:{port}", folder, []
        self._start("scheduler", f"--port={port}")
        self.workers = [self._start("worker", self.address, "--nthreads=1", "--no-nanny") for _ in range(workers)]
        wait_for(lambda: is_listening(port), "the scheduler")
        wait_for(lambda: self._log().count("Registered to") == workers, "the workers")

    def kill_a_busy_worker(self):
        """Gives the process in which it was training."""
        busy = wait_for(lambda: [(each, child) for each in self.workers for child in each.children()], "a site")
        worker, child = busy[0]
        worker.kill()
        return child

    def close(self):
        for process in self._processes:
            process.kill()
            process.wait()

    def _log(self):
        return (self._folder / "dask.log").read_text()

    def _start(self, *words):
        local = "--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"
        with (self._folder / "dask.log").open("a") as log:
            command = [sys.executable, "-m", "dask", *words, *local]
            self._processes.append(subprocess.Popen(command, stderr=log, cwd=self._folder))
        return psutil.Process(self._processes[-1].pid)
