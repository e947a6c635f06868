"""One sensor's label from step to step, and what the alert policy is told of it."""

from dataclasses import dataclass

from edge_runtime.tasks.faults.spec import DESCRIBED, WINDOW
from edge_runtime.tasks.results import Concern
from edge_runtime.teaching.examples import NORMAL, UNKNOWN

_STEADY = ("bias", "drift", "stuck")
_OUTLASTS_ONE_EVENT = DESCRIBED + 12
"""One spike or knock is reported for as long as it is in the window, and is no lasting fault."""
_CLEAR_AFTER = 12
_SAID = {
    "bias": "reads with an offset that its neighbours do not share",
    "drift": "is drifting away from its neighbours",
    "spike": "keeps giving spikes",
    "noise": "has become noisy",
    "stuck": "repeats one value and may be stuck",
    UNKNOWN: "misbehaves in a way that has no name yet",
}


@dataclass(slots=True)
class Case:
    name: str
    lasting: int
    step: int
    label: str | None = None
    flagged_for: int = 0
    """Steps in which the sensor was there and not `normal`, since it last was."""
    back_for: int = WINDOW
    """Steps since it was missing, as far as it has been flagged all that time."""
    _needed: int = 0
    _lasted: bool = False
    _paused: bool = False
    _before_pause: int = 0

    @property
    def key(self) -> str:
        return f"faults/{self.name}"

    def note(self, time: int, label: str, mending: bool) -> Concern | None:
        """Takes a step's label. While `mending`, the jump back at the end of a bias looks like the start of another."""
        flagged, news = label != NORMAL, label != self.label or self._paused
        if label != self.label:
            self._needed = max(self.lasting, 0 if label in _STEADY and not mending else _OUTLASTS_ONE_EVENT)
        self.label, self._paused, self.flagged_for = label, False, self.flagged_for + 1 if flagged else 0
        self._lasted = flagged and (self._lasted or self.flagged_for > self._needed)
        self.back_for, self._before_pause = (self.back_for + 1, self._before_pause) if flagged else (WINDOW, 0)
        if not news:
            return None
        said = _SAID.get(label) or f"shows the fault that was taught as {label}"
        return Concern(
            key=self.key,
            time=time,
            active=flagged,
            message=f"{self.name} {said}." if flagged else "",
            sensors=(self.name,),
            open_after=max(0, self._needed - self._before_pause) * self.step,
            clear_after=_CLEAR_AFTER * self.step,
        )

    def missing(self, time: int) -> Concern | None:
        """Silence has an alert of its own. It ends no fault that has lasted, and does not make one last."""
        if self.flagged_for:
            self.back_for = 0
        if not self.flagged_for or self._lasted or self._paused:
            return None
        self._paused, self._before_pause = True, self.flagged_for
        return Concern(key=self.key, time=time, active=False)
