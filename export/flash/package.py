"""The gateway's .deb: `edge_runtime` and its unpacked wheels. It holds nothing of any site."""

import hashlib
import io
import re
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import edge_runtime
from edge_runtime.errors import KithError
from edge_runtime.files import replacing
from export.flash.wheels import ASSETS, GLIBC, download

_AR_MAGIC = b"!<arch>\n"
_MODIFIED = 1_700_000_000
"""Every file's date, so that equal inputs give an equal package."""
_UNUSED = re.compile(r"/tests/|/libonnxruntime\.so")
"""The Python module of onnxruntime is linked statically; that library is 27 MB for C programs."""
_PLACED = {
    "kith-agent": "usr/bin/kith-agent",
    "kithwatch.service": "usr/lib/systemd/system/kithwatch.service",
    "keep-journal": "opt/kithwatch/keep-journal",
}
_SCRIPTS = ("preinst", "postinst", "prerm", "postrm")


class Member(NamedTuple):
    """A file in one of the package's archives."""

    path: str
    content: bytes


def package_name(architecture: str) -> str:
    return f"kithwatch_{edge_runtime.__version__}_{architecture}.deb"


def build_package(folder: Path, architecture: str, pythons: Sequence[str], lock: str = "") -> Path:
    """Works on any system that has pip. `lock` replaces the project's own list of wheels."""
    lock = lock or asset("wheels.lock")
    path = folder / package_name(architecture)
    with tempfile.TemporaryDirectory() as scratch:
        wheels = {python: download(lock, architecture, python, Path(scratch, python)) for python in pythons}
        size, sums = _write_tar(data := Path(scratch, "data.tar.xz"), _contents(wheels, lock))
        facts = {
            "VERSION": edge_runtime.__version__,
            "ARCHITECTURE": architecture,
            "PYTHONS": " ".join(pythons),
            "GLIBC": f"2.{GLIBC}",
            "KIB": str(size // 1024),
        }
        members = [Member(name, asset(name, **facts).encode()) for name in ("control", *_SCRIPTS)]
        _write_tar(control := Path(scratch, "control.tar.xz"), [*members, Member("md5sums", sums.encode())])
        (marker := Path(scratch, "debian-binary")).write_bytes(b"2.0\n")
        _write_ar(path, [marker, control, data])
    return path


def architecture_of(package: Path) -> str:
    """Refuses a file that `build_package` did not write, or not to its end."""
    try:
        with package.open("rb") as file:
            parts = {}
            file.seek(len(_AR_MAGIC))
            for _ in range(3):
                header = file.read(60)
                size = int(header[48:58])
                parts[header[:16].strip()] = content = file.read(size + size % 2)[:size]
                if len(content) < size:
                    raise EOFError
        with tarfile.open(fileobj=io.BytesIO(parts[b"control.tar.xz"])) as archive:
            control = (archive.extractfile("./control") or io.BytesIO()).read().decode()
        return re.findall(r"\APackage: kithwatch\n.*^Architecture: (\w+)$", control, re.M | re.S)[0]
    except (OSError, EOFError, ValueError, LookupError, tarfile.TarError):
        raise KithError(f"{package} is not a whole package from `kith flash`; leave out --package") from None


def asset(name: str, **facts: str) -> str:
    """With each @NAME@ filled in, and Unix line ends whatever the checkout has."""
    return re.sub(r"@([A-Z]+)@", lambda found: facts[found[1]], (ASSETS / name).read_text("utf-8"))


def _contents(wheels: dict[str, list[Path]], lock: str) -> Iterator[Member]:
    yield from (Member(path, asset(name).encode()) for name, path in _PLACED.items())
    yield Member("usr/share/doc/kithwatch/wheels.lock", lock.encode())
    source = Path(edge_runtime.__file__).parent
    for file in sorted(source.rglob("*.py")):
        yield Member(f"opt/kithwatch/agent/{file.relative_to(source.parent).as_posix()}", file.read_bytes())
    for python, files in wheels.items():
        for wheel in files:
            with zipfile.ZipFile(wheel) as archive:
                for name in sorted(archive.namelist()):
                    if not (name.endswith("/") or _UNUSED.search(name)):
                        yield Member(f"opt/kithwatch/python{python}/{name}", archive.read(name))


def _write_tar(path: Path, members: Iterable[Member]) -> tuple[int, str]:
    """Gives the unpacked size and dpkg's list of checksums. What two Pythons share is stored once, as a hard link."""
    size = 0
    sums = []
    folders = set()
    stored: dict[tuple[str, bytes], str] = {}
    with tarfile.open(path, "w:xz", format=tarfile.GNU_FORMAT, preset=1) as archive:
        for name, content in members:
            for folder in reversed(PurePosixPath(name).parents):
                if folder not in folders:
                    folders.add(folder)
                    archive.addfile(_entry(str(folder), tarfile.DIRTYPE, 0o755))
            entry = _entry(name, tarfile.REGTYPE, 0o755 if content.startswith(b"#!") else 0o644)
            first = stored.setdefault((PurePosixPath(name).name, hashlib.sha256(content).digest()), entry.name)
            if first == entry.name:
                entry.size = len(content)
                size += len(content)
            else:
                entry.type = tarfile.LNKTYPE
                entry.linkname = first
            archive.addfile(entry, io.BytesIO(content))
            sums.append(f"{hashlib.md5(content, usedforsecurity=False).hexdigest()}  {name}\n")
    return size, "".join(sums)


def _entry(name: str, kind: bytes, mode: int) -> tarfile.TarInfo:
    entry = tarfile.TarInfo("." if name == "." else f"./{name}")
    entry.type = kind
    entry.mode = mode
    entry.mtime = _MODIFIED
    entry.uname = entry.gname = "root"
    return entry


def _write_ar(path: Path, parts: Sequence[Path]) -> None:
    with replacing(path) as file:
        file.write(_AR_MAGIC)
        for part in parts:
            size = part.stat().st_size
            file.write(f"{part.name:16}{_MODIFIED:<12}{0:<6}{0:<6}{100644:<8}{size:<10}`\n".encode())
            with part.open("rb") as content:
                shutil.copyfileobj(content, file)
            file.write(b"\n" * (size % 2))
