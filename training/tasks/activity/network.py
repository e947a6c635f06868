"""The activity network: per-sensor features, messages along the sensor graph, pooling, and a classifier."""

import torch
from torch import Tensor, nn

from training.models.graph_attention import GraphAttention, SensorGraph
from training.tasks.activity.settings import Encoder, GraphKind, Settings

HIDDEN = 128
HIDDEN_MATRICES = ("from_sensors.weight", "classifier.0.weight")
_WIDTH, _HEADS, _EMBEDDING, _ZONES = 16, 2, 8, 8
_INPUT_SPREAD = 0.3


class WindowEncoder(nn.Module):
    """Turns each sensor's window into a feature. All sensors share it."""

    def __init__(self, kind: Encoder, window: int) -> None:
        super().__init__()
        # Most windows are all off. Left unscaled, the others differ too little from those for learning to begin.
        self.norm = nn.BatchNorm1d(_WIDTH)
        self.core: nn.Module
        if kind == "linear":
            self.core = nn.Linear(window, _WIDTH)
        elif kind == "bilstm":
            self.core = nn.LSTM(1, _WIDTH // 2, bidirectional=True)
        else:
            self.core = (nn.GRU if kind == "gru" else nn.LSTM)(1, _WIDTH)

    def forward(self, series: Tensor) -> Tensor:
        """(batch, sensors, events) to (batch, sensors, width)."""
        _, sensors, events = series.shape
        if isinstance(self.core, nn.Linear):
            return self.norm(self.core(series).relu().reshape(-1, _WIDTH)).reshape(-1, sensors, _WIDTH)
        _, state = self.core(series.reshape(-1, events, 1).transpose(0, 1))
        last = state[0] if isinstance(state, tuple) else state  # (directions, batch * sensors, width / directions)
        return self.norm(last.transpose(0, 1).reshape(-1, _WIDTH)).reshape(-1, sensors, _WIDTH)


class Messages(nn.Module):
    """Each sensor's own features plus its neighbours': their mean, then with embeddings, then by attention."""

    def __init__(self, kind: GraphKind, features: int, graph: SensorGraph) -> None:
        super().__init__()
        self.graph, self.embedded = graph, kind != "mean"
        features += _EMBEDDING * self.embedded
        self.own = nn.Linear(features, _WIDTH)
        self.passed = (
            GraphAttention(features, _WIDTH, _HEADS, _EMBEDDING) if kind == "attention" else nn.Linear(features, _WIDTH)
        )

    def forward(self, nodes: Tensor) -> tuple[Tensor, Tensor | None]:
        """(batch, sensors, width), and the attention weights if there are any."""
        if self.embedded:
            nodes = torch.cat([nodes, self.graph.embedding.expand(nodes.shape[0], -1, -1)], 2)
        if isinstance(self.passed, GraphAttention):
            heard, weights = self.passed(nodes, self.graph)
        else:
            index, weights = self.graph(), None
            heard = self.passed(nodes).index_select(1, index.flatten()).reshape(-1, *index.shape, _WIDTH).mean(2)
        return (self.own(nodes) + heard).relu(), weights


class ZonePooling(nn.Module):
    """Hierarchical pooling: sensors into learned zones, and zones into the site. Both levels are read out."""

    def __init__(self, sensors: int, features: int) -> None:
        super().__init__()
        self.membership = nn.Parameter(2 * torch.randn(_ZONES, sensors))
        self.zone = nn.Linear(features, 2 * _WIDTH)
        self.out_features = (_ZONES + 1) * 2 * _WIDTH

    def forward(self, nodes: Tensor) -> Tensor:
        zones = self.zone(self.membership.softmax(0) @ nodes).relu()  # (batch, zones, 2 * width)
        return torch.cat([zones.flatten(1), zones.amax(1)], 1)


class ActivityNetwork(nn.Module):
    centre: Tensor
    scale: Tensor

    def __init__(self, settings: Settings, sample: Tensor, site_features: int, labels: int, order: Tensor) -> None:
        """`sample` (rows, sensors, features) scales the traces. `order` holds the edges by firing order."""
        super().__init__()
        _, sensors, traced = sample.shape
        centre = sample.mean(0)
        self.register_buffer("centre", centre)
        self.register_buffer("scale", _INPUT_SPREAD / (sample - centre).square().mean((0, 1)).sqrt().clamp(min=0.02))
        self.traces, self.regularised = settings.traces, settings.method != "paper"
        self.encoder = None if settings.encoder == "none" else WindowEncoder(settings.encoder, settings.window)
        features = traced * self.traces + _WIDTH * (self.encoder is not None)
        self.messages = None
        if settings.graph != "none":
            learned = settings.edges == "learned" and settings.graph != "mean"
            graph = SensorGraph(sensors, _EMBEDDING, settings.neighbours, None if learned else order)
            self.messages, features = Messages(settings.graph, features, graph), _WIDTH
        self.pooling = ZonePooling(sensors, features) if settings.pooling == "hierarchical" else None
        self.from_sensors = nn.Linear(self.pooling.out_features if self.pooling else sensors * features, HIDDEN)
        self.from_site = nn.Linear(site_features, HIDDEN, bias=False) if site_features else None
        self.classifier = nn.Sequential(nn.Linear(HIDDEN, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, labels))

    def forward(self, traces: Tensor, site: Tensor, series: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Logits, and the hidden layer that taught examples are compared in."""
        nodes = self.nodes(traces, series)
        if self.messages:
            nodes, _ = self.messages(nodes)
        hidden = self.from_sensors(self.pooling(nodes) if self.pooling else nodes.flatten(1))
        if self.from_site:
            hidden = hidden + self.from_site(self._dropped(site, (site.shape[0], 1), 0.3))
        hidden = hidden.relu()
        return self.classifier(self._dropped(hidden, hidden.shape, 0.4)), hidden

    def nodes(self, traces: Tensor, series: Tensor | None) -> Tensor:
        parts = [(traces - self.centre) * self.scale] if self.traces else []
        if self.encoder:
            parts.append(self.encoder(series))
        nodes = torch.cat(parts, 2) if len(parts) > 1 else parts[0]
        # Among few sensors, none has another to stand in for it.
        return self._dropped(nodes, (*nodes.shape[:2], 1), min(0.2, len(self.centre) / 150))

    def _dropped(self, values: Tensor, shape: tuple[int, ...], share: float) -> Tensor:
        if not (self.training and self.regularised):
            return values
        return values * ((torch.rand(shape, device=values.device) > share) / (1 - share))
