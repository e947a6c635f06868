"""activity.onnx: from the gateway's raw traces to scores, calibrated chances, and what examples are compared in."""

import torch
from torch import Tensor, nn

from training.tasks.activity.network import HIDDEN, ActivityNetwork
from training.tasks.activity.trace_features import TraceFeatures

INPUTS = ("now", "stamps", "held", "window")
OUTPUTS = ("score", "chance", "described")


class ActivityGraph(nn.Module):
    score_shift: Tensor
    chance_shift: Tensor
    sharpness: Tensor

    def __init__(self, features: TraceFeatures, network: ActivityNetwork, labels: int) -> None:
        super().__init__()
        self.features, self.network = features, network
        self.first_layer: nn.Linear | None = None
        self.register_buffer("score_shift", torch.zeros(labels))
        self.register_buffer("chance_shift", torch.zeros(labels))
        self.register_buffer("sharpness", torch.ones(()))

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        if self.first_layer:
            sums, *others = self.features.flat(*inputs)
            hidden = self.first_layer(torch.cat([sums, *others], 1)).relu()
            logits = self.network.classifier(hidden)
        else:
            features = self.features(*inputs)
            (logits, hidden), sums = self.network(*features), self.sums_of(features[0])
        score = (logits + self.score_shift).softmax(1)
        return score, (logits * self.sharpness + self.chance_shift).softmax(1), torch.cat([hidden, sums], 1)

    def sums_of(self, traces: Tensor) -> Tensor:
        return traces[..., : self.features.decay.shape[1]].flatten(1)

    def telling(self) -> list[int]:
        """The columns of `described` in which examples are compared.

        The hidden layer keeps little but the trained activities, so a new one also needs the latest firings.
        """
        starts = range(HIDDEN, HIDDEN + self.features.sensors * (step := self.features.decay.shape[1]), step)
        return [*range(HIDDEN), *(start + column for start in starts for column in self.features.brief)]

    @torch.no_grad()
    def freeze(self) -> None:
        """Where nothing stands between the traces and the first layer, their scaling and order go into its weights."""
        network, sums = self.network, self.features.decay.shape[1]
        if network.encoder or network.messages or network.pooling:
            return
        weight = network.from_sensors.weight.reshape(HIDDEN, *network.centre.shape) * network.scale
        blocks = [weight[..., :sums].flatten(1), weight[..., sums:].flatten(1)]
        blocks += [network.from_site.weight] if network.from_site else []
        self.first_layer = nn.Linear(sum(block.shape[1] for block in blocks), HIDDEN)
        self.first_layer.weight.copy_(torch.cat(blocks, 1))
        self.first_layer.bias.copy_(network.from_sensors.bias - (weight * network.centre).sum((1, 2)))
