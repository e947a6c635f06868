"""activity.onnx: from the gateway's raw traces to scores, calibrated probabilities, and an embedding."""

import torch
from torch import Tensor, nn

from training.tasks.activity.network import ActivityNetwork
from training.tasks.activity.trace_features import TraceFeatures

INPUTS = ("now", "stamps", "held", "window")
OUTPUTS = ("score", "probability", "embedding")


class ActivityGraph(nn.Module):
    """The features and the network, with the priors and the temperature that turn logits into what is published."""

    score_shift: Tensor
    prior_shift: Tensor
    inverse_temperature: Tensor

    def __init__(self, features: TraceFeatures, network: ActivityNetwork) -> None:
        super().__init__()
        self.features = features
        self.network = network
        self.register_buffer("score_shift", torch.zeros(network.head.out_features))
        self.register_buffer("prior_shift", torch.zeros(network.head.out_features))
        self.register_buffer("inverse_temperature", torch.ones(()))

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        sums, *others = self.features(*inputs)
        logits, hidden = self.network(sums, *others)
        score = (logits + self.score_shift).softmax(1)
        probability = (logits * self.inverse_temperature + self.prior_shift).softmax(1)
        return score, probability, torch.cat([hidden, sums], 1)

    def compared_columns(self) -> list[int]:
        """The columns of the embedding in which examples are compared.

        The hidden layer keeps little but the trained activities, so a new one also needs the latest firings.
        """
        features = self.features
        hidden = self.network.head.in_features
        starts = [hidden + sensor * features.columns for sensor in range(features.sensors)]
        return [*range(hidden), *(start + column for start in starts for column in features.brief)]
