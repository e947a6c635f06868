"""One sensor's label from step to step, and what the alert policy is told of it."""

import math

import msgspec

from edge_runtime.tasks.faults.spec import DESCRIBED, WINDOW
from edge_runtime.tasks.results import Concern
from edge_runtime.teaching.examples import NORMAL, UNKNOWN

_STEADY = ("bias", "drift", "stuck")
_OUTLASTS_ONE_EVENT = DESCRIBED + 12
"""One spike or knock is reported for as long as it is in the window, and is no lasting fault."""
_CLEAR_AFTER = 12
_RETOLD_EVERY = 3
_MAY_BE_THE_WORLD = ("bias", "drift", UNKNOWN)
"""A room that really warms looks just like these."""
_SAID = {
    "bias": "reads with an offset that its neighbours do not share",
    "drift": "is drifting away from its neighbours",
    "spike": "keeps giving spikes",
    "noise": "has become noisy",
    "stuck": "repeats one value and may be stuck",
    UNKNOWN: "misbehaves in a way that has no name yet",
}


class Case(msgspec.Struct):
    """One sensor's label, and for how long it has been flagged."""

    name: str
    label: str | None = None
    flagged_for: int = 0
    """Steps in which the sensor was there and not `normal`, since it last was."""
    back_for: int = WINDOW
    """Steps since it was missing, as far as it has been flagged all that time."""
    needed: int = 0
    """The steps that its fault must last to open an alert."""
    lasted: bool = False
    paused: bool = False
    before_pause: int = 0
    """The steps of its fault that the alert policy has not counted."""

    @property
    def key(self) -> str:
        return f"faults/{self.name}"

    def repeat_concern(self) -> None:
        """Has the next step raise its concern again, for a policy that may have lost it."""
        self.paused = True

    def note(self, time: int, label: str, mending: bool, lasting: int, step: int) -> Concern | None:
        """Takes a step's label. While `mending`, the jump back at the end of a bias looks like the start of another."""
        flagged = label != NORMAL
        is_retold = flagged and self.flagged_for % _RETOLD_EVERY == 0
        news = label != self.label or self.paused or is_retold
        if label != self.label:
            self.needed = max(lasting, 0 if label in _STEADY and not mending else _OUTLASTS_ONE_EVENT)
        self.label = label
        self.paused = False
        self.flagged_for = self.flagged_for + 1 if flagged else 0
        self.lasted = flagged and (self.lasted or self.flagged_for > self.needed)
        self.back_for = self.back_for + 1 if flagged else WINDOW
        self.before_pause *= flagged
        if not news:
            return None
        said = _SAID.get(label) or f"shows the fault that was taught as {label}"
        return Concern(
            key=self.key,
            time=time,
            active=flagged,
            message=f"{self.name} {said}." if flagged else "",
            sensors=(self.name,),
            open_after=max(0, self.needed - self.before_pause) * step,
            clear_after=_CLEAR_AFTER * step,
            since=time - self.flagged_for * step if flagged else None,
            strength=max(1.0, math.sqrt(self.flagged_for / max(lasting, 1))) if flagged else 0.0,
            diagnosis=said if flagged and label not in _MAY_BE_THE_WORLD else "",
        )

    def missing(self, time: int) -> Concern | None:
        """Silence has an alert of its own. It ends no fault that has lasted, and does not make one last."""
        if self.flagged_for:
            self.back_for = 0
        if not self.flagged_for or self.lasted or self.paused:
            return None
        self.paused = True
        self.before_pause = self.flagged_for
        return Concern(key=self.key, time=time, active=False)
