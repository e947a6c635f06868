from pathlib import Path

import click
import torch

from training.tasks.forecast.pretraining.pretrain import STEPS, pretrain
from training.tasks.forecast.weights import SHIPPED, save_backbone
from training.terminal import note


@click.command()
@click.option("--steps", type=click.IntRange(1), default=STEPS, show_default=True, help="Optimiser steps.")
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), default=SHIPPED)
def main(steps: int, output: Path) -> None:
    """Pretrains the forecaster on simulated sites, and by default replaces the weights that ship."""
    torch.set_num_threads(1)  # the order of sums, and so the weights, would depend on the number of cores
    save_backbone(pretrain(steps), output)
    note(f"wrote {output}")


if __name__ == "__main__":
    main()
