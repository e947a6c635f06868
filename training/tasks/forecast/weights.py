"""The pretrained weights that ship with the package. They come from simulated sites alone."""

from pathlib import Path

import numpy as np
import torch

from training.tasks.forecast.backbone import Backbone

SHIPPED = Path(__file__).parent / "assets" / "backbone.npz"


def save_backbone(backbone: Backbone, path: Path) -> None:
    arrays = {name: weight.half().numpy() for name, weight in backbone.state_dict().items()}
    with path.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


def load_backbone(path: Path = SHIPPED) -> Backbone:
    backbone = Backbone()
    with np.load(path) as arrays:
        backbone.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
    return backbone.requires_grad_(False).eval()
