"""Each sensor attends to itself and to a few neighbours."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class SensorGraph(nn.Module):
    """A trained embedding per sensor, and directed edges from the k most similar others by cosine."""

    index: Tensor | None

    def __init__(self, sensors: int, width: int, neighbours: int, index: Tensor | None = None) -> None:
        """`index`, shaped (sensors, 1 + k) with each sensor first in its own row, gives the edges instead."""
        super().__init__()
        self.embedding = nn.Parameter(torch.randn(sensors, width) / width**0.5)
        self.neighbours = min(neighbours, sensors - 1)
        self.register_buffer("index", index)

    def forward(self) -> Tensor:
        """(sensors, 1 + k): each sensor, then its neighbours."""
        if self.index is not None:
            return self.index
        unit = functional.normalize(self.embedding.detach(), dim=1)
        similarity = unit @ unit.T + 3 * torch.eye(len(unit), device=unit.device)
        return similarity.topk(1 + self.neighbours).indices

    def freeze(self) -> None:
        self.index = self()


class GraphAttention(nn.Module):
    """Multi-head attention along the edges (Veličković et al. 2018), scored from features and embeddings together."""

    spread: Tensor
    """(heads, width): gives each head's weight to its share of the width."""

    def __init__(self, features: int, width: int, heads: int, embedding: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(features, width)
        self.score_features = nn.Linear(width, 2 * heads)
        self.score_embedding = nn.Linear(embedding, 2 * heads, bias=False)
        self.register_buffer("spread", torch.eye(heads).repeat_interleave(width // heads, 1))

    def forward(self, features: Tensor, graph: SensorGraph, usable: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """(batch, sensors, features) to (batch, sensors, width), and the weights (batch, sensors, 1 + k, heads).

        A sensor whose `usable` (batch, sensors) is 0 is attended to only where nothing else is usable.
        """
        # Edges come before sensors, and all shapes match: onnxruntime is slow to broadcast or sum a short last axis.
        index = graph().T
        projected = self.project(features)
        scores = self.score_features(projected) + self.score_embedding(graph.embedding)
        asking, offering = scores[..., : self.heads], scores[..., self.heads :]  # (batch, sensors, heads)

        def gathered(per_sensor: Tensor) -> Tensor:
            """To (batch, edges, sensors, n)."""
            return per_sensor.index_select(1, index.flatten()).reshape(-1, *index.shape, per_sensor.shape[2])

        logits = functional.leaky_relu(asking.unsqueeze(1) + gathered(offering), 0.2)
        if usable is not None:
            logits = logits + gathered(1e4 * (usable - 1)[..., None].expand(-1, -1, self.heads))
        weights = (logits - logits.detach().amax(1, keepdim=True)).exp()
        weights = weights / weights.sum(1, keepdim=True)
        return (weights @ self.spread * gathered(projected)).sum(1), weights.transpose(1, 2)
