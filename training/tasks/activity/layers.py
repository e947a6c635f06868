"""The parts of Know Thy Neighbors: a window encoder, messages along the sensor graph, and hierarchical pooling."""

import torch
from torch import Tensor, nn

from training.models.graph_attention import GraphAttention, SensorGraph
from training.tasks.activity.settings import Encoder, GraphKind

WIDTH = 16
EMBEDDING = 8
_HEADS = 2
_ZONES = 8


class WindowEncoder(nn.Module):
    """Turns each sensor's window into a feature. All sensors share it. It knows nothing from before the window."""

    def __init__(self, kind: Encoder, window: int) -> None:
        super().__init__()
        # Most windows are all off. Left unscaled, the others differ too little from those for learning to begin.
        self.norm = nn.BatchNorm1d(WIDTH)
        self.core: nn.Module
        if kind == "linear":
            self.core = nn.Linear(window, WIDTH)
        elif kind == "bilstm":
            self.core = nn.LSTM(1, WIDTH // 2, bidirectional=True)
        else:
            self.core = (nn.GRU if kind == "gru" else nn.LSTM)(1, WIDTH)

    def forward(self, series: Tensor) -> Tensor:
        """(batch, sensors, events) to (batch, sensors, width)."""
        _, sensors, events = series.shape
        if isinstance(self.core, nn.Linear):
            return self.norm(self.core(series).relu().reshape(-1, WIDTH)).reshape(-1, sensors, WIDTH)
        _, state = self.core(series.reshape(-1, events, 1).transpose(0, 1))
        last = state[0] if isinstance(state, tuple) else state  # (directions, batch * sensors, width / directions)
        return self.norm(last.transpose(0, 1).reshape(-1, WIDTH)).reshape(-1, sensors, WIDTH)


class Messages(nn.Module):
    """Each sensor's own features plus its neighbours': their mean, then with embeddings, then by attention."""

    def __init__(self, kind: GraphKind, features: int, graph: SensorGraph) -> None:
        super().__init__()
        self.graph = graph
        self.embedded = kind != "mean"
        features += EMBEDDING * self.embedded
        self.own = nn.Linear(features, WIDTH)
        self.passed = (
            GraphAttention(features, WIDTH, _HEADS, EMBEDDING) if kind == "attention" else nn.Linear(features, WIDTH)
        )

    def forward(self, nodes: Tensor) -> Tensor:
        """(batch, sensors, features) to (batch, sensors, width)."""
        if self.embedded:
            nodes = torch.cat([nodes, self.graph.embedding.expand(nodes.shape[0], -1, -1)], 2)
        if isinstance(self.passed, GraphAttention):
            heard, _ = self.passed(nodes, self.graph)
        else:
            index = self.graph()  # (sensors, 1 + k)
            heard = self.passed(nodes).index_select(1, index.flatten()).reshape(-1, *index.shape, WIDTH).mean(2)
        return (self.own(nodes) + heard).relu()


class ZonePooling(nn.Module):
    """Hierarchical pooling: sensors into learned zones, and zones into the site. Both levels are read out."""

    def __init__(self, sensors: int, features: int) -> None:
        super().__init__()
        self.membership = nn.Parameter(2 * torch.randn(_ZONES, sensors))
        self.zone = nn.Linear(features, 2 * WIDTH)
        self.out_features = (_ZONES + 1) * 2 * WIDTH

    def forward(self, nodes: Tensor) -> Tensor:
        zones = self.zone(self.membership.softmax(0) @ nodes).relu()  # (batch, zones, 2 * width)
        return torch.cat([zones.flatten(1), zones.amax(1)], 1)
