"""What a sensor tells of the people in a home."""

from typing import Literal

import msgspec

Sense = Literal["motion", "pressure", "contact", "use"]
EXITS = ("front_door", "back_door")


class Role(msgspec.Struct, frozen=True):
    """Training takes it from the sensor's names, so it is wrong where they mislead."""

    room: str
    """The kind of room, such as `bedroom`, or empty for a room of no known use."""
    thing: str
    """Such as `bed` or `front_door`, or empty for the room as a whole."""
    sense: Sense

    @property
    def is_a_machine(self) -> bool:
        return self.sense == "use" and self.thing in ("laundry", "dishwasher")
