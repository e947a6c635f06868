"""The default network's attention over each sensor's top-k neighbours."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.models.graph_attention import SensorGraph

_LARGEST_LOGIT = 30.0


class NeighbourAttention(nn.Module):
    """One narrow head of graph attention: each sensor hears what its neighbours did.

    `GraphAttention` suits wide features, a step at a time. Here the features are few and the rows many, and with the
    batch as the last axis onnxruntime is several times as fast.
    """

    offset: Tensor

    def __init__(self, features: int, width: int, graph: SensorGraph) -> None:
        super().__init__()
        self.graph = graph
        self.sensors, embedding = graph.embedding.shape
        self.width = width
        self.from_features = nn.Linear(features, width + 2, bias=False)
        self.from_embedding = nn.Linear(embedding, width + 2)
        self.register_buffer("offset", torch.zeros(self.sensors, width + 2))

    def absorb(self, centre: Tensor, scale: Tensor) -> None:
        """From now on it takes features before they are standardised. `scale` is the same for every sensor."""
        self.from_features.weight.mul_(scale[: self.from_features.in_features])
        self.offset -= self.from_features(centre.reshape(self.sensors, -1))

    def forward(self, features: Tensor) -> Tensor:
        """(batch, sensors * features) to (batch, width * sensors)."""
        nodes = features.reshape(-1, self.from_features.in_features)
        projected = (self.from_features.weight @ nodes.T).reshape(self.width + 2, -1, self.sensors).transpose(1, 2)
        of_sensor = self.from_embedding(self.graph.embedding) + self.offset
        projected = projected + of_sensor.T[..., None]  # (width + 2, sensors, batch)
        query, offered = projected.split([1, self.width + 1])
        key, value = offered[:, self.graph().T].split([1, self.width])  # (1 or width, 1 + k, sensors, batch)
        weight = functional.leaky_relu(query + key, 0.2).clamp(-_LARGEST_LOGIT, _LARGEST_LOGIT).exp()
        heard = (weight * value).sum(1) / weight.sum(1)  # (width, sensors, batch)
        return heard.relu().reshape(self.width * self.sensors, -1).T
