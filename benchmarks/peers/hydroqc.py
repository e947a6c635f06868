"""pyhydroqc's rules and ARIMA detection, with its authors' settings for this site: hydroqc.py RIVER.csv FLAGS.csv

Run it in a Python of its own, after `pip install --no-deps pyhydroqc` and `pip install "pandas<2" "numpy<2" matplotlib
scikit-learn statsmodels`.
"""

import sys
from unittest.mock import MagicMock

import pandas as pd


def main(source: str, output: str) -> None:
    # It imports these for its LSTM models and its corrections, which are not run here.
    for unused in ("pmdarima", "tensorflow", "tensorflow.keras.models", "tensorflow.keras.layers"):
        sys.modules[unused] = MagicMock()
    from pyhydroqc import arima_detect, interpolate, persistence, range_check
    from pyhydroqc.parameters import site_params

    table = pd.read_csv(source, index_col=0, parse_dates=True)
    flags = {}
    for sensor, settings in site_params["BlacksmithFork"].items():
        series, _ = range_check(pd.DataFrame({"raw": table[sensor]}), settings.max_range, settings.min_range)
        series, _ = persistence(series, settings.persist)
        found = arima_detect(interpolate(series), sensor, settings, summary=False)
        flags[sensor] = found.df["detected_event"] > 0
    pd.DataFrame(flags).to_csv(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
