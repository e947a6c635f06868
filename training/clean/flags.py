"""What `kith clean` can say of a reading."""

from enum import IntEnum


class Flag(IntEnum):
    """Its name in lower case is what users see. docs/clean.md says what each means."""

    GOOD = 0
    GAP = 1
    CODE = 2
    RANGE = 3
    EXCLUDED = 4
    SPIKE = 5
    STUCK = 6
    BIAS = 7
    DRIFT = 8
    NOISE = 9
    MARKED = 10

    @property
    def word(self) -> str:
        return self.name.lower()
