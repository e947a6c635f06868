"""The Recurrent Reconstructive Network (Yoo, Kim and Kim, IEEE Transactions on Cybernetics, 2019).

A stacked LSTM reads a window, and a second one rebuilds it backwards from the first one's final state. With all three
parts switched off it is a plain recurrent autoencoder. It fails where it learns to rebuild anomalies as well.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

_LEAST_GATE = 0.2  # the decoder divides by the gates
_SHRINKAGE = 0.05

State = tuple[list[Tensor], list[Tensor]]


@dataclass(frozen=True)
class Design:
    """The network's size, and which of the paper's parts it has."""

    hidden: int = 48
    layers: int = 2
    patch: int = 8
    """Samples per recurrent step."""
    attention: bool = True
    forcing: float = 0.1
    skip: bool = True
    dropout: float = 0.05


class _Stack(nn.Module):
    def __init__(self, inputs: int, design: Design) -> None:
        super().__init__()
        self.skip = design.skip
        size = design.hidden
        self.cells = nn.ModuleList(
            nn.Linear((size if layer else inputs) + size * (layer + 1 if design.skip else 1), 4 * size)
            for layer in range(design.layers)
        )

    def forward(self, given: Tensor, state: State, masks: list[Tensor]) -> State:
        """One step. With skip transition, a layer also takes the previous states of the layers below it."""
        previous = [state * mask for state, mask in zip(state[0], masks, strict=True)] if masks else state[0]
        hidden = []
        memory = []
        for layer, cell in enumerate(self.cells):
            recurrent = previous[: layer + 1] if self.skip else [previous[layer]]
            gates = cell(torch.cat([given, *recurrent], dim=1))
            size = gates.shape[1] // 4
            enter, keep, leave = gates[:, size:].sigmoid().chunk(3, dim=1)
            memory.append(keep * state[1][layer] + enter * gates[:, :size].tanh())
            hidden.append(given := leave * memory[-1].tanh())
        return hidden, memory


class RRN(nn.Module):
    """Scores a window by how badly it is rebuilt. It fails on a fault that is as easy to rebuild as health."""

    mean: Tensor
    precision: Tensor
    noise: Tensor
    """Of the error of one sample on held-out windows: the Gaussian, and each sensor's standard deviation."""

    def __init__(self, sensors: int, design: Design) -> None:
        super().__init__()
        self.design = design
        self.sensors = sensors
        inputs = sensors * design.patch
        self.encoder = _Stack(inputs, design)
        self.decoder = _Stack(inputs, design)
        self.attention = nn.ModuleList(nn.Linear(design.hidden, 1) for _ in range(design.layers * design.attention))
        self.output = nn.Linear(design.hidden, inputs)
        with torch.no_grad():
            for cell in (*self.encoder.cells, *self.decoder.cells):
                cell.get_parameter("bias")[2 * design.hidden : 3 * design.hidden] += 2  # start by remembering
            for gate in self.attention:
                gate.get_parameter("bias").fill_(2)
        for name, start in (("mean", torch.zeros(sensors)), ("precision", torch.eye(sensors))):
            self.register_buffer(name, start)
        self.register_buffer("noise", torch.zeros(sensors))

    def rebuild(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, samples, sensors), of any whole number of patches, to the same, and the states' mean mismatch."""
        patches = windows.reshape(-1, int(windows.shape[1]) // self.design.patch, self.output.out_features).unbind(1)
        zeros = [torch.zeros_like(patches[0][:, :1]).expand(-1, self.design.hidden)] * self.design.layers
        state = (zeros, zeros)
        masks = self._masks(zeros)
        states = []
        gates = []
        for patch in patches:
            hidden, memory = self.encoder(patch, state, masks)
            gate = [layer(h).sigmoid().clamp(min=_LEAST_GATE) for layer, h in zip(self.attention, hidden, strict=False)]
            state = [h * a for h, a in zip(hidden, gate, strict=True)] if gate else hidden, memory
            states.append(hidden)
            gates.append(gate)
        masks = self._masks(zeros)
        rebuilt = list[Tensor]()
        decoded = []
        for gate in reversed(gates):
            if rebuilt:
                state = self.decoder(rebuilt[-1], state, masks)
            if gate:
                state = [h / a for h, a in zip(state[0], gate, strict=True)], state[1]
            rebuilt.append(self.output(state[0][-1]))
            decoded += state[0]
        mismatch = windows.new_zeros(())
        if self.training and self.design.forcing:
            encoded = torch.stack([h for hidden in reversed(states) for h in hidden]).detach()
            mismatch = (torch.stack(decoded) - encoded).square().mean()
        return torch.stack(rebuilt[::-1], dim=1).reshape(windows.shape), mismatch

    def loss(self, windows: Tensor) -> Tensor:
        """NaN marks a missing sensor. The input gets noise, and the target stays clean."""
        clean = windows.nan_to_num()
        known = windows.isfinite()
        rebuilt, mismatch = self.rebuild(clean + known * self.noise * torch.randn_like(clean))
        return ((rebuilt - clean).square() * known).sum() / known.sum().clamp(min=1) + self.design.forcing * mismatch

    def calibrate(self, windows: Tensor) -> float:
        """Fits the Gaussian, and the input noise, to the errors on held-out windows. Gives their mean square."""
        known = windows.isfinite().flatten(0, 1)
        error = (windows.nan_to_num() - self.rebuild(windows.nan_to_num())[0]).flatten(0, 1) * known
        count = known.sum(0).clamp(min=1)
        self.mean = error.sum(0) / count
        centred = (error - self.mean) * known / count.sqrt()
        covariance = centred.T @ centred
        self.noise = covariance.diagonal().sqrt()
        self.precision = torch.linalg.inv(covariance + torch.diag(_SHRINKAGE * covariance.diagonal() + 1e-4))
        return float(error.square().sum() / count.sum())

    def forward(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        """Each sensor's share of the mean squared Mahalanobis distance, and its newest sample as rebuilt."""
        missing = windows.isnan()
        clean = torch.where(missing, 0, windows)
        rebuilt = self.rebuild(clean)[0]
        error = torch.where(missing, 0, clean - rebuilt - self.mean)
        return (error * (error @ self.precision)).mean(1), rebuilt[:, -1]

    def _masks(self, like: list[Tensor]) -> list[Tensor]:
        """Variational dropout: one mask for all the steps of a window."""
        dropping = self.training and self.design.dropout
        return [nn.functional.dropout(torch.ones_like(each), self.design.dropout) for each in like] if dropping else []
