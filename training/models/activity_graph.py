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
    embedding_centre: Tensor
    embedding_scale: Tensor

    def __init__(self, features: TraceFeatures, network: ActivityNetwork, labels: int) -> None:
        super().__init__()
        self.features, self.network = features, network
        self.register_buffer("score_shift", torch.zeros(labels))
        self.register_buffer("chance_shift", torch.zeros(labels))
        self.register_buffer("sharpness", torch.ones(()))
        width = HIDDEN + len(network.centre) * len(features.brief)
        self.register_buffer("embedding_centre", torch.zeros(width))
        self.register_buffer("embedding_scale", torch.ones(width))

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        features = self.features(*inputs)
        logits, hidden = self.network(*features)
        score = (logits + self.score_shift).softmax(1)
        embedding = (self.described(hidden, features[0]) - self.embedding_centre) * self.embedding_scale
        return score, (logits * self.sharpness + self.chance_shift).softmax(1), embedding

    def described(self, hidden: Tensor, traces: Tensor) -> Tensor:
        """The hidden layer keeps little but the trained activities, so a new one also needs the latest firings."""
        brief = self.features.brief
        return torch.cat([hidden, traces[..., brief].flatten(1)], 1) if brief else hidden
