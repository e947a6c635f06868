"""Trains one site in a child process, so that a crash or a lack of memory costs only that site."""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from edge_runtime.errors import KithError
from training.fleet.order import Order, Outcome

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS")
_REFUSED = 2
_children: set[subprocess.Popen[bytes]] = set()


def train_apart(order: Order, threads: int = 1) -> Outcome:
    env = dict.fromkeys(_THREAD_VARIABLES, str(threads)) | dict(os.environ)
    env |= {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "PYTHONIOENCODING": "utf-8"}
    with tempfile.TemporaryDirectory() as scratch:
        (output := Path(scratch, "output")).mkdir()
        Path(scratch, "order").write_bytes(pickle.dumps(order))
        with Path(scratch, "log").open("w+", encoding="utf-8", errors="replace") as log:
            command = [sys.executable, "-P", "-m", __name__, scratch]
            with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=env) as child:
                _children.add(child)
                try:
                    status = child.wait()
                finally:
                    child.kill()  # on Ctrl-C, leaving the block would wait for it
                    _children.discard(child)
            log.seek(0)
            said = log.read().replace(f"{output}{os.sep}", "")
        if not status:
            return Outcome({file.name: file.read_bytes() for file in output.iterdir()}, said)
        if (problem := Path(scratch, "problem")).exists():
            return Outcome({}, said, problem.read_text("utf-8"))
    if status < 0:
        return Outcome({}, said, f"its process was ended by signal {-status}; if memory ran out, lower --jobs")
    return Outcome({}, said, "its process crashed: " + said.strip().rpartition("\n")[2])


def stop_children() -> None:
    """Ctrl-C reaches them by itself, but a signal sent to this process alone does not."""
    for child in _children.copy():
        child.terminate()


def _end_with_parent(scratch: Path) -> None:
    os.read(sys.stdin.fileno(), 1)  # the parent never writes, so this returns when it is gone
    shutil.rmtree(scratch, ignore_errors=True)  # one that was killed has not tidied up
    os._exit(1)


def _main(scratch: Path) -> None:
    threading.Thread(target=_end_with_parent, args=[scratch], daemon=True).start()
    order: Order = pickle.loads((scratch / "order").read_bytes())
    try:
        order.carry_out(scratch / "output")
    except KithError as error:
        (scratch / "problem").write_text(str(error), "utf-8")
        sys.exit(_REFUSED)


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
