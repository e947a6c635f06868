import os
import signal
import subprocess
import sys

import psutil
import pytest

from tests.support.live import wait_for
from training.serve.child import Child, ChildFailed

PARENT = (
    "import time; from training.serve.child import Child; c = Child(time.sleep, 600); print(flush=True); c.result()"
)


def test_a_child_ends_when_its_parent_is_killed():
    with subprocess.Popen([sys.executable, "-c", PARENT], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        [child] = psutil.Process(parent.pid).children()
        parent.kill()

    def has_ended():
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(has_ended, "the child's end")


def test_a_child_that_is_killed_has_failed():
    with pytest.raises(ChildFailed, match="signal 9"):
        Child(signal.raise_signal, signal.SIGKILL).result()


def test_a_child_is_not_given_the_passphrase(monkeypatch):
    monkeypatch.setenv("KITH_PASSPHRASE", "secret")
    assert Child(os.getenv, "KITH_PASSPHRASE", "absent").result() == "absent"
