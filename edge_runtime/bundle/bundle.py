"""The .kith format: a zip of manifest.json, ONNX graphs and arrays. It is data; nothing in it is executed."""

import hashlib
import io
import zipfile
import zlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle import format_1
from edge_runtime.bundle.contents import Contents
from edge_runtime.bundle.graph import FrozenGraph, Graph, load_tested
from edge_runtime.bundle.manifest import FORMAT, Manifest
from edge_runtime.errors import KithError
from edge_runtime.settings import plain, typed
from edge_runtime.times import zone

T = TypeVar("T")
MAX_BUNDLE_BYTES = 64 * 2**20
MAX_UNPACKED_BYTES = 128 * 2**20
MAX_MANIFEST_BYTES = 32 * 2**20
"""Parsed JSON takes many times its size. Five tasks take about 1.3 KB for each sensor."""
MAX_MEMBERS = 1000
_MANIFEST = "manifest.json"
_LISTED = b"PK\x01\x02"
"""Starts each entry of a zip's directory."""


@dataclass(frozen=True)
class Bundle:
    """All that a gateway runs for one site."""

    manifest: Manifest
    graphs: dict[str, FrozenGraph] = field(default_factory=dict)
    """By name: the task's, or `<task>.<part>` for a further graph."""
    arrays: dict[str, NDArray] = field(default_factory=dict)
    """By name: `<task>.<part>`."""
    file_digest: str = ""
    _older_file: bytearray = field(default_factory=bytearray, init=False, repr=False, compare=False)
    """The file, if it has an older format. It is handed on as it came, so that its digest and signature hold."""
    _loaded: dict[str, Graph] = field(default_factory=dict, init=False, repr=False, compare=False)

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of the .kith file."""
        return self.file_digest or hashlib.sha256(self.to_bytes()).hexdigest()

    @property
    def lookback(self) -> float:
        return max((entry.lookback for entry in self.manifest.tasks.values()), default=0.0)

    def spec(self, task: str, kind: type[T]) -> T:
        return typed(self.manifest.tasks[task].spec, kind, _MANIFEST, f"tasks.{task}.spec")

    def has_graph(self, name: str) -> bool:
        return name in self.graphs or name in self._loaded

    def graph(self, name: str) -> Graph:
        """A graph that has passed its self-test. It keeps no state, so all who ask share it."""
        if name not in self._loaded:
            if name not in self.graphs:
                raise KithError(f"{name}.onnx is missing from the bundle")
            try:
                self._loaded[name] = load_tested(self.graphs[name])
            except KithError as error:
                raise KithError(f"{name}.onnx: {error}") from None
        return self._loaded[name]

    def shed(self) -> None:
        """Frees the loaded graphs' bytes, of which onnxruntime has a copy. It then runs, but cannot be written."""
        for name in self._loaded:
            self.graphs.pop(name, None)
            self._older_file.clear()

    def to_bytes(self) -> bytes:
        if self._older_file:
            return bytes(self._older_file)
        if self._loaded.keys() - self.graphs.keys():
            raise KithError("the running bundle's file is gone from the state folder; restart the agent")
        members = {_MANIFEST: msgspec.json.format(msgspec.json.encode(plain(self.manifest)), indent=1)}
        members |= {f"arrays/{name}.npy": _npy(array) for name, array in self.arrays.items()}
        for name, graph in self.graphs.items():
            members[f"{name}.onnx"] = graph.model
            for side, arrays in (("in", graph.test_inputs), ("out", graph.test_outputs)):
                members |= {f"selftest/{name}/{side}{n:02}.npy": _npy(array) for n, array in enumerate(arrays)}
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for name, content in members.items():  # ZipInfo's fixed date keeps equal bundles equal to the byte
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        return packed.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Bundle":
        try:
            members = _unzip(data)
            table = _table(members)

            def under(prefix: str) -> dict[str, NDArray]:
                names = sorted(name for name in members if name.startswith(prefix))
                return {name[len(prefix) : -len(".npy")]: _array(members[name]) for name in names}

            graphs = {
                name: FrozenGraph(
                    members[f"{name}.onnx"],
                    *(tuple(under(f"selftest/{name}/{side}").values()) for side in ("in", "out")),
                )
                for name in (member.removesuffix(".onnx") for member in members if member.endswith(".onnx"))
            }
            contents = Contents(table, graphs, under("arrays/"))
            migrated = _migrate(contents)
            manifest = typed(contents.manifest, Manifest, _MANIFEST)
            zone(manifest.timezone)
            bundle = cls(manifest, contents.graphs, contents.arrays, hashlib.sha256(data).hexdigest())
            if migrated:
                bundle._older_file.extend(data)
            return bundle
        except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, msgspec.DecodeError) as error:
            raise KithError(f"the bundle is damaged or is no bundle ({error}); copy or train it again") from None

    @classmethod
    def read(cls, path: Path) -> "Bundle":
        try:
            with path.open("rb") as file:
                return cls.from_bytes(file.read(MAX_BUNDLE_BYTES + 1))
        except OSError as error:
            raise KithError(f"{path}: {error.strerror}") from None
        except KithError as error:
            raise KithError(f"{path}: {error}") from None


def _unzip(data: bytes) -> dict[str, bytes]:
    if len(data) > MAX_BUNDLE_BYTES:
        raise KithError(f"a bundle may be {MAX_BUNDLE_BYTES // 2**20} MiB at most")
    too_much = KithError(f"a bundle may unpack to {MAX_MEMBERS} files and {MAX_UNPACKED_BYTES // 2**20} MiB at most")
    if data.count(_LISTED) > 2 * MAX_MEMBERS:  # zipfile would first build a million entries. Some match by chance
        raise too_much
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        entries = archive.infolist()
        if len(entries) > MAX_MEMBERS or sum(entry.file_size for entry in entries) > MAX_UNPACKED_BYTES:
            raise too_much
        members = {}
        for entry in entries:
            if entry.filename.startswith("/") or "\\" in entry.filename or ".." in entry.filename.split("/"):
                raise KithError(f"the path {entry.filename!r} leads out of the bundle")
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise KithError(f"{entry.filename!r} is neither stored nor deflated")
            if entry.filename == _MANIFEST and entry.file_size > MAX_MANIFEST_BYTES:
                raise KithError(f"{_MANIFEST} may be {MAX_MANIFEST_BYTES // 2**20} MiB at most")
            with archive.open(entry) as member:
                members[entry.filename] = member.read(entry.file_size)  # bounded, even if the stated size is a lie
        return members


def _table(members: dict[str, bytes]) -> dict:
    if _MANIFEST not in members:
        raise ValueError(f"it has no {_MANIFEST}")
    return msgspec.json.decode(members[_MANIFEST], type=dict)


def _migrate(contents: Contents) -> bool:
    """Brings the contents to today's format, and says whether they had an older one."""
    found = contents.manifest.get("format")
    if found == FORMAT:
        return False
    if found != 1:
        raise KithError(f"the bundle has format {found!r} and this version reads 1 to {FORMAT}; upgrade kithwatch")
    try:
        format_1.upgrade(contents)
    except (LookupError, TypeError, AttributeError) as error:  # nothing has checked the manifest yet
        raise ValueError(f"{_MANIFEST} is not of format 1: {error!r}") from None
    return True


def _npy(array: NDArray) -> bytes:
    packed = io.BytesIO()
    np.save(packed, np.asarray(array, order="C"), allow_pickle=False)
    return packed.getvalue()


def _array(content: bytes) -> NDArray:
    """Read in place, so that a header cannot ask for more memory than its file holds."""
    file = io.BytesIO(content)
    np.lib.format.read_magic(file)
    try:
        shape, by_column, dtype = np.lib.format.read_array_header_1_0(file)
    except Exception as error:  # numpy lets out whatever Python's parser raises
        raise ValueError(f"an array's header cannot be read: {error}") from None
    return np.frombuffer(content, dtype, offset=file.tell()).reshape(shape, order="F" if by_column else "C")
