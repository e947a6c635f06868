"""How much memory this process has taken, and giving it back."""

import ctypes
import re
from functools import cache
from pathlib import Path

_M_ARENA_MAX = -8


def peak_bytes() -> int | None:
    """None where there is no /proc. Not `ru_maxrss`, which a child inherits from its parent."""
    status = Path("/proc/self/status")
    found = re.search(r"VmHWM:\s*(\d+) kB", status.read_text()) if status.exists() else None
    return int(found[1]) * 1024 if found else None


def share_one_heap() -> None:
    """Call before any thread starts. glibc would give each a heap of its own, whose top `trim` cannot free."""
    _call_glibc("mallopt", _M_ARENA_MAX, 1)


def trim() -> None:
    _call_glibc("malloc_trim", 0)


def _call_glibc(name: str, *arguments: int) -> None:
    if function := getattr(_libc(), name, None):
        function(*arguments)


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)
