"""The first-boot files of Raspberry Pi OS. Each gets one command, beside whatever its owner put there."""

import re
from pathlib import Path

import yaml

from edge_runtime.errors import KithError
from edge_runtime.files import read_text

USER_DATA = "user-data"
FIRSTRUN = "firstrun.sh"
CMDLINE = "cmdline.txt"
MAX_FILE_BYTES = 2**20
HOOK = (
    "for kith in /boot/firmware/kithwatch/install.sh /boot/kithwatch/install.sh; "
    'do if [ -f "$kith" ]; then sh "$kith" || true; break; fi; done'
)
# Raspberry Pi OS rewrites /boot to /boot/firmware in these, and from the `rm` line on, before it runs the script.
_KERNEL_WORDS = (
    " systemd.run=/boot/firstrun.sh systemd.run_success_action=reboot systemd.unit=kernel-command-line.target"
)
# cloud-init reads user-data once for each instance id, which Imager pins, so on a card that has booted it does nothing.
# A new id would also make new SSH host keys and repeat the owner's commands. These words of systemd's instead run the
# installer during an ordinary boot, and the installer takes them out again.
RUN_AT_NEXT_BOOT = (
    "systemd.run=/boot/firmware/kithwatch/install.sh systemd.run_success_action=none systemd.run_failure_action=none "
    "systemd.unit=multi-user.target systemd.wants=kernel-command-line.service"
)
_BARE_FIRSTRUN = """\
#!/bin/sh
rm -f /boot/firstrun.sh
sed -i 's| systemd\\.[^ ]*||g' /boot/cmdline.txt
exit 0
"""
_SHELL = re.compile(r"#!\s*\S*/(env\s+)?(ba|da)?sh\b")


def first_boot_files(folder: Path, own: list[Path]) -> dict[str, str]:
    """By name. They build on the `own` files, else on those that are in `folder` already."""
    found = {name: folder / name for name in (USER_DATA, FIRSTRUN) if (folder / name).exists()}
    given = {FIRSTRUN if _text(path).startswith("#!") else USER_DATA: path for path in own}
    if len(given) < len(own):
        raise KithError("--merge takes one cloud-config and one shell script at most")
    for name in given.keys() & found.keys():
        if _merged(name, found[name]) not in (_merged(name, given[name]), _merged(name, None)):
            raise KithError(f"{found[name]} has settings that {given[name]} would replace; delete it, or drop --merge")
    files = {name: _merged(name, (found | given).get(name)) for name in (USER_DATA, FIRSTRUN)}
    if (folder / CMDLINE).exists():
        files[CMDLINE] = _with_hook_in_cmdline(folder)
    return files


def _with_hook_in_cmdline(folder: Path) -> str:
    words = _text(folder / CMDLINE).strip()
    if "systemd.run=" not in words:
        # With no cloud-init, Imager starts firstrun.sh only if it wrote one itself.
        has_cloud_init = (folder / "meta-data").exists()
        words += f" {RUN_AT_NEXT_BOOT}" if has_cloud_init else _KERNEL_WORDS
    elif RUN_AT_NEXT_BOOT not in words and not re.search(r"systemd\.run=/boot(/firmware)?/firstrun\.sh", words):
        raise KithError(f"{folder / CMDLINE} runs another first-boot script; remove its systemd.run words")
    return f"{words}\n"


def _merged(name: str, path: Path | None) -> str:
    text = _text(path) if path else ""
    if name == FIRSTRUN or text.startswith("#!"):
        return _with_hook_in_script(text or _BARE_FIRSTRUN, path)
    return _with_hook_in_cloud_config(text or "#cloud-config\n", path)


def _with_hook_in_script(text: str, path: Path | None) -> str:
    """It goes first: the rest may exit or reboot, and its end is cut off."""
    first, _, rest = text.partition("\n")
    if not _SHELL.match(first):
        raise KithError(f"{path}:1: a first-boot script must start with #!/bin/sh or #!/bin/bash")
    return text if HOOK in rest.splitlines() else f"{first}\n{HOOK}\n{rest}"


def _with_hook_in_cloud_config(text: str, path: Path | None) -> str:
    if not text.lstrip().lower().startswith("#cloud-config") or text.lstrip().lower().startswith("#cloud-config-"):
        raise KithError(f"{path}:1: only a file that starts with #cloud-config or #!/bin/sh can be merged")
    try:
        table = yaml.safe_load(text) or {}
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise KithError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(table, dict) or not isinstance(commands := table.get("runcmd") or [], list):
        raise KithError(f"{path}: a cloud-config must hold keys, and its `runcmd` a list")
    if HOOK in commands:
        return text
    return "#cloud-config\n" + yaml.safe_dump(table | {"runcmd": [HOOK, *commands]}, sort_keys=False, width=1000)


def _text(path: Path) -> str:
    return read_text(path, "a first-boot file", MAX_FILE_BYTES)
