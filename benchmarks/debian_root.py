"""A Debian system of any architecture in a folder. Its mounts and qemu handler exist only in a private namespace."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

_INSIDE = "KITH_PRIVATE_NAMESPACE"
# The start of an ELF header for aarch64, and which of its bits count.
_MAGIC = r"\x7fELF\x02\x01\x01" + r"\x00" * 9 + r"\x02\x00\xb7\x00"
_MASK = r"\xff" * 7 + r"\x00" + r"\xff" * 8 + r"\xfe\xff\xff\xff"
_CORTEX_A53 = """\
processor\t: {core}
Features\t: fp asimd evtstrm crc32 cpuid
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x0
CPU part\t: 0xd03
CPU revision\t: 4

"""
_ENVIRONMENT = "PATH=/usr/sbin:/usr/bin:/sbin:/bin", "LANG=C.UTF-8", "QEMU_CPU=cortex-a53"


def run(*words: object) -> str:
    done = subprocess.run([str(word) for word in words], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        raise SystemExit(f"{' '.join(map(str, words))} exited {done.returncode}:\n{done.stdout[-4000:]}")
    return done.stdout


def enter_private_namespace() -> None:
    """Runs this program again in a user and mount namespace of its own, where arm64 programs start under qemu."""
    if _INSIDE in os.environ:
        run("mount", "-t", "binfmt_misc", "none", handlers := Path("/proc/sys/fs/binfmt_misc"))
        (handlers / "register").write_text(f":aarch64:M::{_MAGIC}:{_MASK}:{shutil.which('qemu-aarch64-static')}:F")
        return
    if os.geteuid() or not all(map(shutil.which, ("mmdebstrap", "qemu-aarch64-static"))):
        raise SystemExit("run this as root, on Linux 6.7 or later, with mmdebstrap and qemu-user-static installed")
    # A process namespace too, so that nothing started in there outlives it.
    alone = 'read -r _; exec unshare --mount --pid --fork --kill-child --mount-proc "$@"'
    command = ["unshare", "--user", "sh", "-c", alone, "-", *sys.orig_argv]
    child = subprocess.Popen(command, stdin=subprocess.PIPE, env=os.environ | {_INSIDE: "1"})
    while Path(f"/proc/{child.pid}/ns/user").readlink() == Path("/proc/self/ns/user").readlink():
        if child.poll() is not None:
            raise SystemExit("this kernel does not allow a user namespace")
        time.sleep(0.01)
    for ids in ("uid_map", "gid_map"):  # a package makes a user of its own, so root alone would not do
        Path(f"/proc/{child.pid}/{ids}").write_text("0 0 65536")
    child.communicate(b"\n")
    sys.exit(child.returncode)


class DebianRoot:
    def __init__(self, folder: Path, suite: str, architecture: str) -> None:
        """The base system is bootstrapped once and kept in `folder`. Each run works on a new copy of it."""
        base = folder / f"{suite}-{architecture}.tar"
        self.path = folder / f"{suite}-{architecture}"
        if not base.exists():
            options = "--mode=unshare", "--variant=essential", "--skip=check/qemu", f"--arch={architecture}"
            packages = "--include=python3,libstdc++6,passwd,systemd"
            run("mmdebstrap", *options, packages, suite, partial := base.with_suffix(".partial.tar"))
            partial.rename(base)
        self.path.mkdir(exist_ok=True)
        run("mount", "-t", "tmpfs", "-o", "mode=755", "none", self.path)
        run("tar", "--extract", "--numeric-owner", "--exclude=./dev/*", "--file", base, "--directory", self.path)
        run("mount", "-t", "proc", "none", self.path / "proc")
        run("mount", "--rbind", "/sys", self.path / "sys")
        for device in ("null", "zero", "urandom"):
            (self.path / "dev" / device).touch()
            run("mount", "--bind", f"/dev/{device}", self.path / "dev" / device)
        if architecture == "arm64":  # onnxruntime crashes on an x86 machine's list of cores
            cores = self.path / "run/cpuinfo"
            cores.write_text("".join(_CORTEX_A53.format(core=core) for core in range(os.cpu_count() or 1)))
            run("mount", "--bind", cores, self.path / "proc/cpuinfo")

    def command(self, *words: object, user: str = "root") -> list[str]:
        become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"] * (user != "root")
        return ["env", "-i", *_ENVIRONMENT, "chroot", str(self.path), *become, *map(str, words)]

    def offline(self, *words: object) -> str:
        """Runs a command with no network at all."""
        return run("unshare", "--net", *self.command(*words))
