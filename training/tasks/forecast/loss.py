"""The loss of pretraining and of training on a site."""

from torch import Tensor

from training.core.intervals import interval_loss

_INTERVAL_SHARE = 0.4


def forecast_loss(answer: Tensor, change: Tensor, weight: Tensor, squared: bool = False) -> Tensor:
    """Absolute or `squared` error, plus the interval's loss.

    `answer` is (batch, sensors, 3, leads), and the others (batch, sensors, leads).
    """
    middle, below, above = answer.unbind(2)
    error = change - middle
    size = error.square() if squared else error.abs()
    return ((size + _INTERVAL_SHARE * interval_loss(error, below, above)) * weight).mean()
