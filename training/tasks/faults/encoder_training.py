"""Prototypical training: in each episode, every window must be nearest to the mean of the others of its kind."""

from itertools import islice

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from edge_runtime.tasks.faults.spec import BUILT_IN
from training.core.fit import Plan, device, fit
from training.tasks.faults.encoder import FaultEncoder
from training.tasks.faults.episodes import Episodes
from training.tasks.faults.tuning import TUNING

_CHECK_EPISODES = 16


def train_encoder(earlier: Episodes, later: Episodes, steps: int) -> FaultEncoder:
    where = device()
    encoder = FaultEncoder().to(where)
    labels = torch.from_numpy(earlier.labels).to(where)
    stream = iter(earlier)
    checks = list(islice(later, min(_CHECK_EPISODES, steps)))

    def loss(windows: object) -> Tensor:
        return episode_loss(encoder(torch.as_tensor(windows, device=where)), labels, encoder.squared_reach())

    plan = Plan(steps, TUNING.learning_rate, TUNING.weight_decay, checks=4, averaging=TUNING.averaging)
    fit("faults", encoder, lambda: loss(next(stream)), lambda: sum(float(loss(x)) for x in checks) / len(checks), plan)
    return encoder.cpu()


def episode_loss(embedded: Tensor, labels: Tensor, reach: Tensor) -> Tensor:
    member = one_hot(labels).float()  # (windows, kinds)
    count = member.sum(0)
    prototypes = member.T @ embedded / count[:, None]
    distance = embedded.square().sum(1, keepdim=True) - 2 * embedded @ prototypes.T + prototypes.square().sum(1)
    # Leaving a window out of its own prototype moves that away from it by n / (n - 1).
    closeness = -distance * (1 + member * ((count / (count - 1)) ** 2 - 1))
    known = len(BUILT_IN)
    # Kinds that get more windows are harder, not likelier. Allowing for that here keeps it out of the embedding.
    closeness = closeness + torch.cat(
        [count[:1] * 0, (count[1:known] / count[1:known].max()).log(), count[known:] * 0 - 2]
    )
    # Until a made-up kind is taught, the right answer for it is `unknown`.
    untaught = torch.cat([closeness[:, :known], -reach.expand(len(labels), 1)], 1)
    taught = torch.cat([closeness, -reach.expand(len(labels), 1)], 1)
    return cross_entropy(untaught, labels.clamp(max=known)) + 0.5 * cross_entropy(taught, labels)
