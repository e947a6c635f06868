"""A round for each of several gateways at once. Only training goes to a cluster; the keys stay on this machine."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from edge_runtime.errors import KithError
from training.describe import printable
from training.fleet.trainers import Trainer, in_parallel
from training.remote.gateways import Gateways
from training.retrain.folder import Round
from training.retrain.rounds import RoundOptions, default_folder, retrain
from training.terminal import note


def retrain_sites(
    gateways: Gateways,
    configs: Mapping[str, Path],
    folder: Path | None,
    options: RoundOptions,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Iterator[Round]:
    """`configs` are by gateway. Gives each round as it ends."""

    def one(gateway: str, trainer: Trainer) -> Round:
        def say(line: str) -> None:
            note(printable(f"{gateway}: {line}"))

        config = configs[gateway]
        try:
            return retrain(
                gateways, gateway, config, folder or default_folder(config), say, replace(options, trainer=trainer)
            )
        except Exception as error:  # whatever is wrong with one site, the others go on
            if len(configs) == 1:
                raise
            return Round.now(
                gateway, "failed", f"The round failed: {error if isinstance(error, KithError) else repr(error)}"
            )

    return in_parallel(one, list(configs), jobs, scheduler)
