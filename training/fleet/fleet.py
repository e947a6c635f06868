"""Which sites need training, and where their bundles go."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from edge_runtime.errors import KithError
from edge_runtime.files import check_writable, replacing
from edge_runtime.times import spoken
from training.fleet.order import Order, digest_of
from training.fleet.trainers import Trainer, in_parallel


class Line(NamedTuple):
    """What is printed of one site's training."""

    site: str
    state: Literal["trained", "unchanged", "failed"]
    detail: str


class _Stamp(msgspec.Struct):
    """Written after its bundle, and believed only while that is the same file."""

    format: Literal[1]
    fingerprint: str
    bundle: str


@dataclass(frozen=True)
class Fleet:
    """Trains many sites into one folder, and passes over those that have not changed."""

    folder: Path
    overrides: Sequence[str] = ()
    tasks: Sequence[str] = ()
    report: bool = True
    force: bool = False

    def train(self, configs: Sequence[Path], jobs: int | None = None, scheduler: str | None = None) -> Iterator[Line]:
        """A line for each site, as it ends."""
        sites = named_sites(configs)
        if self.folder.is_file() or (self.folder.suffix == ".kith" and not self.folder.is_dir()):
            raise KithError(f"each --config is a site of its own, so -o must be a folder, which {self.folder} is not")
        check_writable(self.folder / "any" if self.folder.is_dir() else self.folder)
        return in_parallel(lambda name, trainer: self._site(name, sites[name], trainer), list(sites), jobs, scheduler)

    def _site(self, name: str, config: Path, trainer: Trainer) -> Line:
        bundle = self.folder / f"{name}.kith"
        stamp = self.folder / f".{name}.json"
        began = time.monotonic()
        try:
            self.folder.mkdir(exist_ok=True)
            order = Order.of(config, self.overrides, self.tasks, self.report, name)
            fingerprint = order.fingerprint()
            if not self.force and _is_current(stamp, fingerprint, bundle):
                return Line(name, "unchanged", str(bundle))
            outcome = trainer(order)
            _write(self.folder / f"{name}.log", f"{outcome.log}{outcome.problem}".encode())
            if outcome.problem:
                raise KithError(outcome.problem)
            (self.folder / f"{name}.report.html").unlink(missing_ok=True)  # it describes the bundle before
            for file, content in outcome.files.items():
                _write(self.folder / Path(file).name, content)
            _write(stamp, msgspec.json.encode(_Stamp(1, fingerprint, digest_of(bundle))))
        except Exception as error:  # whatever is wrong with one site, the others go on
            why = " ".join(str(error).split()) if isinstance(error, KithError) else repr(error)
            return Line(name, "failed", why + (f" ({bundle} is from an earlier run)" if bundle.exists() else ""))
        return Line(name, "trained", f"{bundle} in {spoken(time.monotonic() - began)}")


def named_sites(configs: Sequence[Path]) -> dict[str, Path]:
    """north.toml and north/site.toml are both `north`."""
    sites: dict[str, tuple[str, Path]] = {}
    for config in configs:
        name = config.absolute().parent.resolve().name if config.stem.lower() == "site" else config.stem
        if (other := sites.setdefault(name.casefold(), (name, config))[1]).resolve() != config.resolve():
            raise KithError(f"{other} and {config} would both be the site {name}; rename one")
    return dict(sites.values())


def _is_current(stamp: Path, fingerprint: str, bundle: Path) -> bool:
    with suppress(OSError, ValueError, KithError):
        return msgspec.json.decode(stamp.read_bytes(), type=_Stamp) == _Stamp(1, fingerprint, digest_of(bundle))
    return False


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)
