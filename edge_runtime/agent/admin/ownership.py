"""Commands that are run with sudo beside the agent's service."""

import os
from pathlib import Path


def become_owner_of(folder: Path) -> None:
    """Root must not leave files in the state folder that the agent's own user cannot change."""
    if os.geteuid() == 0 and folder.exists() and (owner := folder.stat()).st_uid:
        os.setgroups([])
        os.setgid(owner.st_gid)
        os.setuid(owner.st_uid)
