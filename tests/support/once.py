"""Files that are costly to make, such as trained bundles: the first of pytest's processes to ask makes each."""

import fcntl
import os


def folder_of_the_run(tmp_path_factory):
    """The same for all of pytest-xdist's workers."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


def made_once(path, make):
    """Calls `make(path)` unless the file is there. Another process that asks meanwhile waits for it."""
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            make(path)
    return path
