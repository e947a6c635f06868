"""Is something unusual happening, and where?"""

from edge_runtime.tasks.anomaly.result import AnomalyResult
from edge_runtime.tasks.anomaly.task import Anomaly

TASK = Anomaly
__all__ = ["TASK", "AnomalyResult"]
