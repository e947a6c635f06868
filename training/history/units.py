"""Units: which words are one, and how a value in one becomes a value in another."""

_PREFIXES = {"": 1.0, "n": 1e-9, "µ": 1e-6, "μ": 1e-6, "m": 1e-3, "c": 1e-2, "h": 1e2, "k": 1e3, "M": 1e6, "G": 1e9}
_BASES = ("W", "Wh", "V", "A", "VA", "var", "VAr", "Hz", "Pa", "bar", "J", "g", "m", "L", "l", "s", "Ω", "B", "N", "lx")
_SCALED = {prefix + base: (base, factor) for base in _BASES for prefix, factor in _PREFIXES.items()}
_SCALED |= {"min": ("s", 60.0), "mins": ("s", 60.0), "h": ("s", 3600.0), "hour": ("s", 3600.0), "hours": ("s", 3600.0)}
_SCALED |= {"": ("", 1.0), "K": ("", 1e3), "Mil": ("", 1e6), "Bil": ("", 1e9)}  # Grafana's short numbers
_OTHERS = {"°C", "°F", "C", "F", "degC", "degF", "%", "%RH", "ppm", "ppb", "rpm", "psi", "dB", "dBm", "lux", "pH", "-"}
_OTHERS |= {"m³", "m3", "ft³", "gal", "gpm", "NTU", "mph", "°"}
TOTALS = frozenset({"Wh", "kWh", "MWh", "GWh", "MJ", "GJ", "m³", "m3", "ft³", "gal", "L", "l"})
"""Units that meters count in."""


def is_unit(text: str) -> bool:
    return bool(text) and all(part in _SCALED or part in _OTHERS for part in text.split("/"))


def conversion(given: str, wanted: str) -> tuple[float, float] | None:
    """The factor and offset from one unit to the other, if they measure the same thing."""
    if given == wanted:
        return 1.0, 0.0
    if given in _SCALED and wanted in _SCALED and _SCALED[given][0] == _SCALED[wanted][0]:
        return _SCALED[given][1] / _SCALED[wanted][1], 0.0
    return {("°F", "°C"): (5 / 9, -160 / 9), ("°C", "°F"): (1.8, 32.0)}.get((given, wanted))


def plainest(units: list[str]) -> str:
    """Of a sensor's units, commonest first, the one to keep: W where it has both kW and W."""
    alike = [unit for unit in units if conversion(unit, units[0])]
    return next((unit for unit in alike if _SCALED.get(unit, ("", 0))[1] == 1), units[0])
