"""Many sensors that are each a little surprising at once, or that have all stopped being so."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import ndtri
from torch import Tensor, nn

from training.tasks.anomaly.tuning import TUNING

_TAIL = 0.005
_LEAST_FALL = np.log(2)


class JointSurprise(nn.Module):
    """(batch, spans, tracks) mean sizes of surprise become one deviation for a group of tracks.

    The sensor with the largest surprise carries all of it, and the others their proportion.
    """

    tracks: Tensor
    per_size: Tensor

    def __init__(self, unrest: NDArray, tracks: NDArray, chance: float) -> None:
        super().__init__()
        own = unrest[:, 0, tracks]
        size = np.sqrt(np.nansum(own**2, axis=0) / np.maximum(np.isfinite(own).sum(axis=0), 1))
        self.register_buffer("tracks", torch.from_numpy(tracks))
        self.register_buffer(
            "per_size", torch.tensor(1 / np.maximum(size, TUNING.least_joint_size), dtype=torch.float32)
        )
        joint = self._joint(torch.from_numpy(unrest))[0].numpy()
        low, self.typical, high = np.quantile(joint, [_TAIL, 0.5, 1 - _TAIL]).tolist()
        widths = ndtri(min(chance, _TAIL)) / ndtri(_TAIL)
        self.per_rise = 1 / (widths * max(high - self.typical, TUNING.least_joint_rise))
        self.per_fall = 1 / (widths * max(float(np.log(self.typical / low)), _LEAST_FALL))

    def forward(self, unrest: Tensor) -> tuple[Tensor, Tensor]:
        joint, own = self._joint(unrest)
        rise = (joint - self.typical).relu() * self.per_rise
        fall = (self.typical / joint).log().relu() * self.per_fall
        deviation = (rise - fall) * (own / own.amax(1, keepdim=True).clamp(min=1e-6)).square()
        return deviation, torch.zeros_like(deviation)

    def _joint(self, unrest: Tensor) -> tuple[Tensor, Tensor]:
        """The root mean square (batch, 1), in which a silent sensor counts as an ordinary one, and each one's part."""
        own = unrest[:, 0].index_select(1, self.tracks) * self.per_size
        silent = own.isnan()
        return (torch.where(silent, 1, own).square().mean(1, keepdim=True) + 1e-3).sqrt(), torch.where(silent, 0, own)
