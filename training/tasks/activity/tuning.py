"""The activity task's tuned numbers."""

from dataclasses import dataclass

from edge_runtime.tasks.activity.spec import Scales


@dataclass(frozen=True)
class ActivityTuning:
    """Chosen by forward chaining on the five CASAS homes of docs/methods/activity.md, unless a field says otherwise."""

    scales: Scales = Scales(events=(2, 10, 60, 400), moves=(3, 20), visits=(2, 8, 32), seconds=(10, 80, 600, 5000))  # noqa: RUF009
    scales_without_clock: Scales = Scales(  # noqa: RUF009
        events=(2, 8, 32, 128, 512, 2048), moves=(2, 8, 32, 128), visits=(2, 8, 32, 128, 512)
    )
    """Slower sums stand in for the time of day."""
    hidden: int = 96
    wide_hidden: int = 128
    """For the paper's network, and without the clock, where there are more sums to read."""
    message_width: int = 4
    """Of what a sensor hears from its neighbours, where its own traces also reach the first layer."""
    input_spread: float = 0.3
    slow_emphasis: float = 1.5
    """Slow sums and all ages start with more weight: they place a moment within the day."""
    node_dropout: float = 0.2
    site_dropout: float = 0.3
    hidden_dropout: float = 0.4
    mixup: float = 0.5
    """The largest share that another row has in a training row."""
    learning_rate: float = 3e-3
    weight_decay: float = 0.9
    batch: int = 256
    instants_per_step: int = 60
    least_steps: int = 300
    most_steps: int = 1400
    labelled_clock_steps: float = 1.5
    """Times as many steps are earned with the clock, whose network is smaller, on labels that a person gave."""

    silence_share: float = 0.15
    """Of the training weight that ticks get, at most."""
    inferred_silence_share: float = 0.5
    """The same where activities are inferred, since those are judged by the minute."""
    given_share: float = 0.2
    """Of the training weight that the user's labels get among inferred ones, at least."""
    spell_levelling: float = 0.45
    """A spell of n events weighs n to the power of 1 less this: a long one is still only one occasion."""
    recency: float = 1.0
    """Habits drift, so the newest labels weigh e to this power times as much as the oldest."""
    outage_share: float = 0.33
    """Of the training rows that are seen with sensors dead."""
    announced_outages: float = 0.75
    """The share of outages in which the gateway knows that the sensor is missing. A guess at real sites."""
    rare_share: float = 0.012
    prior_levelling: float = 0.15
    """F1 gains from saying a rare activity sooner than its probability alone would, and most below `rare_share`."""
    tick_margin: float = 0.2
    prototypes: int = 32


TUNING = ActivityTuning()
