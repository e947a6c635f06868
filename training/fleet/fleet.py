"""Which sites need training, how many at once, and where their bundles go."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from edge_runtime.errors import KithError
from edge_runtime.files import check_writable, replacing
from edge_runtime.times import spoken
from training.fleet.cluster import Cluster
from training.fleet.order import Order, Outcome, digest_of
from training.fleet.process import stop_children, train_apart

_MEMORY_PER_JOB = 3 * 2**30


class Line(NamedTuple):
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
    folder: Path
    overrides: Sequence[str] = ()
    tasks: Sequence[str] = ()
    report: bool = True
    force: bool = False

    def train(self, configs: Sequence[Path], jobs: int | None = None, scheduler: str | None = None) -> Iterator[Line]:
        """A line for each site, as it ends."""
        sites = _named(configs)
        if self.folder.is_file() or (self.folder.suffix == ".kith" and not self.folder.is_dir()):
            raise KithError(f"each --config is a site of its own, so -o must be a folder, which {self.folder} is not")
        check_writable(self.folder / "any" if self.folder.is_dir() else self.folder)
        with ExitStack() as stack:
            trainer: Callable[[Order], Outcome]
            if scheduler:
                cluster = stack.enter_context(closing(Cluster(scheduler)))
                trainer, jobs = cluster.train, jobs or cluster.slots
            else:
                jobs = min(jobs or _jobs_that_fit(), len(sites))
                trainer = partial(train_apart, threads=max(1, _cores() // jobs))
                stack.callback(stop_children)
            self.folder.mkdir(exist_ok=True)
            pool = ThreadPoolExecutor(jobs)
            stack.callback(pool.shutdown, wait=False, cancel_futures=True)
            started = [pool.submit(self._site, name, config, trainer) for name, config in sites.items()]
            for ended in as_completed(started):
                yield ended.result()

    def _site(self, name: str, config: Path, trainer: Callable[[Order], Outcome]) -> Line:
        bundle, stamp, began = self.folder / f"{name}.kith", self.folder / f".{name}.json", time.monotonic()
        try:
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


def _named(configs: Sequence[Path]) -> dict[str, Path]:
    """north.toml and north/site.toml are both `north`."""
    sites: dict[str, tuple[str, Path]] = {}
    for config in configs:
        name = config.absolute().parent.resolve().name if config.stem.lower() == "site" else config.stem
        if (other := sites.setdefault(name.casefold(), (name, config))[1]).resolve() != config.resolve():
            raise KithError(f"{other} and {config} would both be written to {name}.kith; rename one")
    return dict(sites.values())


def _is_current(stamp: Path, fingerprint: str, bundle: Path) -> bool:
    with suppress(OSError, ValueError, KithError):
        return msgspec.json.decode(stamp.read_bytes(), type=_Stamp) == _Stamp(1, fingerprint, digest_of(bundle))
    return False


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _jobs_that_fit() -> int:
    if not hasattr(os, "sysconf"):
        return max(1, _cores() // 2)
    return max(1, min(_cores(), os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // _MEMORY_PER_JOB))
