"""Trains sites on a dask.distributed cluster. Their files travel with them, so the workers need no shared disk."""

import tempfile
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

from edge_runtime.errors import KithError
from training.fleet.order import Order, Outcome, code_digest, with_journal
from training.fleet.process import train_apart

MAX_SITE_BYTES = 2**30
_WAIT_FOR_WORKERS_S = 120


@dataclass(frozen=True)
class Parcel:
    """An order with the files that it reads, as it travels to a worker."""

    order: Order
    """Its paths start in the folder that `files` are unpacked in."""
    files: dict[str, bytes]
    origins: dict[str, str]
    """What the user calls each file."""
    code: str


class Cluster:
    """A dask.distributed cluster that carries out orders."""

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise KithError('--scheduler needs Dask: in the checkout, run: pip install ".[fleet]"') from None
        # Scattered data would be lost with its worker. An argument stays with the scheduler, which sends it again.
        warnings.filterwarnings("ignore", "Sending large graph")
        try:
            self._client = distributed.Client(address, set_as_default=False)
        except (OSError, ValueError, RuntimeError, TypeError) as error:
            raise KithError(f"cannot reach the Dask scheduler {address} ({error}); check its address") from None
        try:
            self._client.wait_for_workers(1, _WAIT_FOR_WORKERS_S)
        except TimeoutError:
            self.close()
            raise KithError(f"the scheduler {address} has no worker; start one with: dask worker {address}") from None

    @property
    def slots(self) -> int:
        return max(1, sum(self._client.nthreads().values()))

    def train(self, order: Order) -> Outcome:
        """Safe from any thread. If its worker dies, the scheduler gives the site to another."""
        return self._client.submit(_train_parcel, _packed(order), pure=False).result()

    def close(self) -> None:
        self._client.close()


def _packed(order: Order) -> Parcel:
    task_files = order.task_files()
    if absolute := [file for file in task_files if file.is_absolute()]:
        raise KithError(f"{absolute[0]}: for a cluster, write this path relative to the site's config")
    folder = Path("site", *["_"] * max((file.parts.count("..") for file in task_files), default=0))
    histories = tuple(Path(f"history{number}", file.name) for number, file in enumerate(order.histories))
    labels = order.labels and Path("labels", order.labels.name)
    sent = {folder / file: order.site.folder / file for file in task_files}
    for there, here in zip(histories, order.histories, strict=True):
        sent |= {there.with_name(part.name): part for part in with_journal(here)}
    if labels and order.labels:
        sent[labels] = order.labels
    if sum(file.stat().st_size for file in sent.values()) > MAX_SITE_BYTES:
        raise KithError(
            f"a site's files may be {MAX_SITE_BYTES // 2**30} GiB on a cluster; gzip them, or train it here"
        )
    return Parcel(
        replace(order, site=replace(order.site, folder=folder), histories=histories, labels=labels),
        {there.as_posix(): here.read_bytes() for there, here in sent.items()},
        {there.as_posix(): str(here) for there, here in sent.items()},
        code_digest(),
    )


def _train_parcel(parcel: Parcel) -> Outcome:
    if parcel.code != code_digest():
        return Outcome({}, problem="its worker has another version of Kithwatch; install the same one everywhere")
    order = parcel.order
    with tempfile.TemporaryDirectory() as scratch:
        for name, content in parcel.files.items():
            Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, name).write_bytes(content)
        site = replace(order.site, folder=scratch / order.site.folder)
        histories = tuple(scratch / file for file in order.histories)
        labels = order.labels and scratch / order.labels
        outcome = train_apart(replace(order, site=site, histories=histories, labels=labels))
    log = outcome.log
    problem = outcome.problem
    for name, origin in parcel.origins.items():
        log, problem = (text.replace(str(Path(scratch, name)), origin) for text in (log, problem))
    return Outcome(outcome.files, log, problem)
