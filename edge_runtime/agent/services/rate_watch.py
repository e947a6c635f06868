"""Shows how the site's budget is being spent, and says when the model has gone stale."""

from edge_runtime.agent.parts.alert_desk import AlertDesk
from edge_runtime.agent.parts.running import Running
from edge_runtime.agent.parts.service import Service


class RateWatch(Service):
    """A stale model is one of the status's `problems`, so the status is sent as soon as that changes."""

    def __init__(self, running: Running, alerts: AlertDesk) -> None:
        self._running = running
        self._budget = alerts.policy.budget

    def status(self) -> dict[str, object]:
        if self._running.engine is None:
            return {"model_stale": False}
        now = self._running.now
        return {"model_stale": self._budget.is_stale(now), "alert_rate": self._budget.rate(now)}

    def problems(self) -> list[str]:
        if not self._budget.is_stale(self._running.now):
            return []
        return [
            f"the model is stale: it finds far more than the budget of {self._budget.per_week:g} alerts a week, "
            "so weak findings are held back; train it again with `kith retrain`"
        ]
