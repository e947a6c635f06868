"""The graph `faults.evidence`: what the expectation model says of each sensor, in the units that the encoder takes."""

from collections.abc import Mapping

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from edge_runtime.expectation.inputs import FURTHEST
from edge_runtime.expectation.model import Expectation
from training.tasks.faults.tuning import TUNING

INPUTS = ("change", "profile_change", "estimated_change", "shared_change", "unrest", "offset", "spread")
OUTPUTS = ("compared", "residual", "founded")
_WILDEST = 0.995


class EvidenceScaling(nn.Module):
    """It has no trained weights. Changes leave it in units of what the neighbours usually leave unexplained of them."""

    sensors: Tensor
    members: Tensor
    """Where the watched sensors are among all sensors, and among the model's members."""
    scale: Tensor
    unit: Tensor
    """From standard units to each sensor's own, and its usual unexplained change in standard units."""
    usual_spread: Tensor
    support: Tensor
    """The share of its changes that its neighbours explain."""

    def __init__(self, given: Mapping[str, NDArray], watched: list[int], model: Expectation, neighbours: bool) -> None:
        """`given` holds the INPUTS for a healthy history. Without `neighbours`, every sensor stands alone."""
        super().__init__()
        self.neighbours = float(neighbours)
        members = [model.member_of[sensor] for sensor in watched]
        scale = model.inputs.scale[members]
        own = given["change"][:, watched] / scale
        moved = _usual(own)
        expected = np.nan_to_num(given["estimated_change"] + given["profile_change"])[:, members] * neighbours
        left = np.minimum(_usual(own - expected), moved)
        usual_spread = np.nanmedian(given["spread"][:, members], axis=0)
        self.register_buffer("sensors", torch.tensor(watched))
        self.register_buffer("members", torch.tensor(members))
        floats = {
            "scale": scale,
            "unit": np.maximum(left, TUNING.least_unexplained * moved),
            "usual_spread": usual_spread,
        }
        for name, array in (floats | {"support": 1 - left / moved}).items():
            self.register_buffer(name, torch.tensor(array, dtype=torch.float32))

    def forward(self, change: Tensor, *of_members: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For the watched sensors: (steps, watched, 5) evidence, the residual, and how well founded that is, 0 to 1."""
        profile_change, estimated, shared, unrest, offset, spread = (each[:, self.members] for each in of_members)
        estimated, shared, unrest = (each * self.neighbours for each in (estimated, shared, unrest))
        own = change[:, self.sensors] / self.scale - torch.where(profile_change.isnan(), 0, profile_change)
        own = torch.where(own.isnan(), estimated, own)
        # The spread grows when neighbours fall silent or leave their range. Without the best there is no relation.
        familiar = (self.usual_spread / spread).clamp(max=1)
        changes = torch.stack([own, estimated, shared, unrest], -1) / self.unit[:, None]
        compared = torch.cat([changes.clamp(-FURTHEST, FURTHEST), (self.support * familiar)[..., None]], -1)
        founded = familiar * (familiar > 0.5) * ~offset.isnan()
        return compared, torch.where(offset.isnan(), 0, offset) * self.scale, founded


def _usual(change: NDArray) -> NDArray[np.float64]:
    """Each column's root mean square, with the wildest moves cut down so that a glitch does not set it."""
    sizes = [np.abs(column[~np.isnan(column)]).astype(float) for column in change.T]
    cut = [np.minimum(size, np.quantile(size[size > 0], _WILDEST)) if size.any() else np.ones(1) for size in sizes]
    return np.array([np.sqrt(np.mean(size**2)) for size in cut])
