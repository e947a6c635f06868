"""How much memory this process has taken."""

import re
from pathlib import Path


def peak_bytes() -> int | None:
    """None where there is no /proc. Not `ru_maxrss`, which a child inherits from its parent."""
    status = Path("/proc/self/status")
    found = re.search(r"VmHWM:\s*(\d+) kB", status.read_text()) if status.exists() else None
    return int(found[1]) * 1024 if found else None
