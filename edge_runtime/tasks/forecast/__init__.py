"""The task `forecast`."""

from edge_runtime.tasks.forecast.task import Forecast, Forecasting

TASK = Forecasting

__all__ = ["TASK", "Forecast"]
