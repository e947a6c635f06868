"""The tuned numbers of training `forecast` on a site. The gateway's are in `edge_runtime.tasks.forecast.feedback`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SiteTuning:
    """Chosen on the sets that docs/methods/forecast.md lists as used for choosing, unless a line says otherwise."""

    batch_cells: int = 1024
    learning_rate: float = 2e-3
    steps_at_full_rate: int = 600
    """With fewer the rate is lower too, or a young site would unteach the network more than it teaches."""
    weight_decay: float = 0.3
    site_gain: float = 3
    """Multiplies what the site's own weights add. They start from nothing, and must learn faster than the backbone."""
    feature_dropout: float = 0.25
    hidden_dropout: float = 0.1
    identity_dropout: float = 0.3
    nodes_at_full_dropout: int = 32
    """A larger site is harder to memorise, and its batches hold too few moments to average the masks out."""
    passes: float = 5
    """Over the history's cells. More would memorise a young site."""
    most_steps: int = 1800
    """About a minute on one core."""
    fewest_steps: int = 20
    """Even the shortest history gets these."""
    least_gain: float = 0.01
    least_gain_of_one: float = 0.1
    """The site's network stays if it cuts the held-out error by the first on average, or one's by the second."""
    mirrored_from: float = 1800
    """Seconds a step. The mirror image cuts the error by about 1% for twice the work, which rare steps can afford."""
    recent_steps: int = 288
    """For the bridge. 144 did about as well, and 48 worse in long outages."""
    outage_shares: tuple[float, ...] = (0.0, 0.15, 0.4)
    silent_aim: float = 0.91
    """A reporting sensor shows when times turn rough, and its interval widens. A silent one needs a margin."""
    doubted_horizons: float = 20
    """With this much held-out time, its misses count as much as the network's own interval."""
    clearly_better: float = 0.8
    """The share of the networks' error below which the linear model takes a sensor over."""
    record_margin: float = 0.75
    """Of a sensor's range in training. A young site soon sets new records, and most of those runs do turn back."""
    st_gat_steps: int = 1400
    st_gat_rows: int = 32
    st_gat_rate: float = 4e-3
    """The plain method's, with which it stopped improving on Los-loop."""


TUNING = SiteTuning()
