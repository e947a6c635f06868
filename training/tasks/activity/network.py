"""The activity network: per-sensor features, attention along the sensor graph, and a classifier."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from training.models.graph_attention import SensorGraph
from training.tasks.activity.attention import NeighbourAttention
from training.tasks.activity.layers import EMBEDDING, WIDTH, Messages, WindowEncoder, ZonePooling
from training.tasks.activity.settings import ActivitySettings
from training.tasks.activity.tuning import TUNING

HIDDEN_MATRICES = ("from_sensors.weight", "middle.weight")
_LEAST_SPREAD = 0.005
_SENSORS_FOR_FULL_DROPOUT = 30


class _Standardiser(nn.Module):
    """Centres each sensor's features, and scales each kind of feature alike for all sensors."""

    centre: Tensor
    scale: Tensor

    def __init__(self, sample: Tensor, sensors: int, emphasis: Tensor | float) -> None:
        super().__init__()
        self.width = sample.shape[1] // sensors
        centre = sample.mean(0)
        spread = (sample - centre).reshape(len(sample), sensors, self.width).square().mean((0, 1)).sqrt()
        self.register_buffer("centre", centre)
        self.register_buffer(
            "scale", (TUNING.input_spread * emphasis / spread.clamp(min=_LEAST_SPREAD)).repeat(sensors)
        )

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.centre) * self.scale


class ActivityNetwork(nn.Module):
    """Its first layer has weights for each sensor, so it knows nothing of one that never fired in training."""

    def __init__(
        self, settings: ActivitySettings, sample: Sequence[Tensor], emphasis: Tensor, edges: Tensor, labels: int
    ) -> None:
        """`sample` holds rows of the arguments of `forward`. `edges` is (sensors, 1 + k), by firing order."""
        super().__init__()
        sums, ages, site, *_ = sample
        self.sensors = len(edges)
        self.skip = settings.graph == "attention" and settings.pooling == "flat" and settings.traces
        """Whether a sensor's own features reach the first layer beside what it hears. Otherwise that replaces them."""
        self.regularised = settings.method != "paper"
        self.standardisers = nn.ModuleList()
        widths = []
        for features, stress in ((sums, emphasis), (ages, TUNING.slow_emphasis)) if settings.traces else ():
            self.standardisers.append(_Standardiser(features, self.sensors, stress))
            widths.append(features.shape[1] // self.sensors)
        self.encoder = None
        if settings.encoder != "none":
            self.encoder = WindowEncoder(settings.encoder, settings.window)
            widths.append(WIDTH)
        self.messages: NeighbourAttention | Messages | None = None
        if settings.graph != "none":
            learned = settings.edges == "learned" and settings.graph != "mean"
            graph = SensorGraph(self.sensors, EMBEDDING, settings.neighbours, None if learned else edges)
            if self.skip:
                self.messages = NeighbourAttention(widths[0], TUNING.message_width, graph)
                widths.append(TUNING.message_width)
            else:
                self.messages = Messages(settings.graph, sum(widths), graph)
                widths = [WIDTH]
        self.pooling = ZonePooling(self.sensors, sum(widths)) if settings.pooling == "hierarchical" else None
        self.part_sizes = [self.pooling.out_features] if self.pooling else [self.sensors * width for width in widths]
        hidden = TUNING.hidden if settings.clock and self.regularised else TUNING.wide_hidden
        self.from_sensors = nn.Linear(sum(self.part_sizes), hidden)
        self.from_site = nn.Linear(site.shape[1], hidden, bias=False) if site.shape[1] else None
        self.middle = nn.Linear(hidden, hidden)
        self.head = nn.Linear(hidden, labels)

    def forward(self, sums: Tensor, ages: Tensor, site: Tensor, series: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Logits, and the hidden layer that taught examples are compared in."""
        parts = [standardise(each) for standardise, each in zip(self.standardisers, (sums, ages), strict=False)]
        if self.encoder:
            parts.append(self.encoder(series).flatten(1))
        parts = self._with_sensors_dropped(parts)  # each (batch, sensors * n)
        if self.messages and self.skip:
            parts.append(self.messages(parts[0]))
        elif self.messages:
            parts = [self.messages(self._nodes(parts)).flatten(1)]
        if self.pooling:
            parts = [self.pooling(self._nodes(parts))]
        hidden: Tensor = self.from_sensors.bias
        # Adding up products saves the copy that joining the parts would take.
        for part, weight in zip(parts, self.from_sensors.weight.split(self.part_sizes, 1), strict=True):
            hidden = torch.addmm(hidden, part, weight.T)
        if self.from_site:
            site = self._dropped(site, (site.shape[0], 1), TUNING.site_dropout)
            hidden = torch.addmm(hidden, site, self.from_site.weight.T)
        hidden = hidden.relu()
        return self.head(self.middle(self._dropped(hidden, hidden.shape, TUNING.hidden_dropout)).relu()), hidden

    @torch.no_grad()
    def freeze(self) -> None:
        """Where only linear layers read the standardised features, the standardising goes into their weights."""
        if not isinstance(self.messages, NeighbourAttention):
            return
        blocks = self.from_sensors.weight.split(self.part_sizes, 1)
        for number, standardiser in enumerate(self.standardisers):
            centre, scale = (standardiser.get_buffer(name) for name in ("centre", "scale"))
            if number == 0:
                self.messages.absorb(centre, scale)
            blocks[number].mul_(scale)
            self.from_sensors.bias.sub_(blocks[number] @ centre)
            self.standardisers[number] = nn.Identity()

    def _nodes(self, parts: list[Tensor]) -> Tensor:
        """To (batch, sensors, features)."""
        nodes = [part.reshape(-1, self.sensors, int(part.shape[1]) // self.sensors) for part in parts]
        return torch.cat(nodes, 2) if len(nodes) > 1 else nodes[0]

    def _with_sensors_dropped(self, parts: list[Tensor]) -> list[Tensor]:
        if not (self.training and self.regularised):
            return parts
        # Among few sensors, none has another to stand in for it.
        share = TUNING.node_dropout * min(1, self.sensors / _SENSORS_FOR_FULL_DROPOUT)
        shape = (len(parts[0]), self.sensors, 1)
        kept = self._dropped(parts[0].new_ones(shape), shape, share)
        return [(self._nodes([part]) * kept).flatten(1) for part in parts]

    def _dropped(self, values: Tensor, shape: tuple[int, ...], share: float) -> Tensor:
        if not (self.training and self.regularised):
            return values
        return values * ((torch.rand(shape, device=values.device) > share) / (1 - share))
