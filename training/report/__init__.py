"""The report: one HTML file that works offline. The console shares its look."""

from importlib.resources import files
from pathlib import Path

ASSETS = Path(__file__).parent / "assets"


def plotly_js() -> Path:
    return Path(str(files("plotly") / "package_data" / "plotly.min.js"))
