"""Is something unusual happening, and where?"""

from edge_runtime.tasks.anomaly.task import Anomaly, AnomalyResult

TASK = Anomaly
__all__ = ["TASK", "AnomalyResult"]
