// Which sensors are in trouble, for the list, the chart and the graph alike.
const SEVERITIES = ["critical", "warning", "info"];

/** By name, the worst first: { word, tone }. */
export function troubles({ alerts }, sensors) {
  const found = new Map(), byName = new Map(sensors.map((sensor) => [sensor.name, sensor]));
  const named = (fault) => !["normal", "not judged"].includes(fault) && (fault === "unknown" ? "faulty" : fault);
  const own = ({ status, fault }) => (["missing", "never heard"].includes(status) ? status : named(fault));
  const add = (name, word, tone) => word && byName.has(name) && !found.has(name) && found.set(name, { word, tone });
  const urgency = (alert) => 2 * SEVERITIES.indexOf(alert.severity) + alert.acknowledged + 6 * Boolean(alert.settled);
  for (const alert of alerts.toSorted((a, b) => urgency(a) - urgency(b))) {
    const tone = alert.severity === "critical" ? "critical" : "warning";
    for (const name of alert.sensors) add(name, own(byName.get(name) ?? {}) || (alert.settled ? "settled" : "alert"), tone);
  }
  for (const sensor of sensors) add(sensor.name, own(sensor), "warning");
  return found;
}

/** What the gateway said `seconds` ago, as it is known now: each age has grown, and no value is fresh. */
export function aged(sensors, seconds) {
  const isKept = (status) => !status || status === "missing" || status === "never heard";
  return sensors.map((sensor) => ({
    ...sensor,
    age: sensor.age == null ? null : sensor.age + seconds,
    status: isKept(sensor.status) ? sensor.status : "last known",
  }));
}
