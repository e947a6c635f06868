"""activity.onnx: from the gateway's raw traces to scores, calibrated chances and an embedding."""

import torch
from torch import Tensor, nn

from training.models.activity_network import HIDDEN, ActivityNetwork
from training.models.trace_features import TraceFeatures

INPUTS = ("now", "stamps", "held", "window")
OUTPUTS = ("score", "chance", "embedding")


class ActivityGraph(nn.Module):
    score_shift: Tensor
    chance_shift: Tensor
    sharpness: Tensor
    hidden_centre: Tensor

    def __init__(self, features: TraceFeatures, network: ActivityNetwork, labels: int) -> None:
        super().__init__()
        self.features, self.network = features, network
        self.register_buffer("score_shift", torch.zeros(labels))
        self.register_buffer("chance_shift", torch.zeros(labels))
        self.register_buffer("sharpness", torch.ones(()))
        self.register_buffer("hidden_centre", torch.zeros(HIDDEN))

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        logits, hidden = self.network(*self.features(*inputs))
        score = (logits + self.score_shift).softmax(1)
        return score, (logits * self.sharpness + self.chance_shift).softmax(1), hidden - self.hidden_centre
