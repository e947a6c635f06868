// One sensor's readings, what its neighbours expected, its forecast, its limits and its alerts.
import { taughtAt, taughtMark } from "./chart.js";
import { moment, reading } from "./format.js";
import { along, around, band, box, course, numberAxis, timeAxis } from "./plot.js";

const NAMES_SHOWN = 12;

export function sensorFigure(sensor, chart, zone, pixels) {
  const { time = [], value = [], expected = [], lessons = [] } = chart, discrete = ["state", "category"].includes(sensor.kind);
  const [low, high] = chart.time && sensor.kind === "measurement" ? [chart.low, chart.high] : [[], []];
  const ahead = chart.forecast ?? { time: [], value: [] }, [least, most] = [ahead.low ?? [], ahead.high ?? []];
  const limits = [sensor.low, sensor.high].filter((limit) => limit != null);
  // A short span would be crowded out by the whole horizon.
  const end = Math.max(chart.end, Math.min(ahead.time.at(-1) ?? chart.end, chart.end + (chart.end - chart.start)));
  const x = chart.time ? timeAxis([chart.start, end], zone, pixels) : stepsAxis(ahead.time);
  const known = [value, expected, low, high, ahead.value, least, most].flat().filter((each) => each != null);
  const y = discrete ? namesAxis(sensor)
    : known.length + limits.length ? numberAxis(around([...known, ...limits]), sensor.unit) : { range: [0, 1], ticks: [] };
  y.range.reverse();
  const left = along(x), top = along(y), past = (n) => left(time[n]), future = (n) => left(ahead.time[n]);
  const marks = [
    ["alerted", chart.time && alerted(chart).map(([from, to]) => box(left(from), left(to), 0, 100)).join(""), "Alert"],
    ["limit", limits.map((limit) => `M0 ${top(limit)}H100`).join(""), "Limit"],
    ["band.measured", band(past, top, low, high)],
    ["band.forecast", band(future, top, least, most)],
    ["line.expected", course(past, top, expected), "Expected"],
    ["line.measured", course(past, top, value, discrete), "Measured"],
    ["line.forecast", course(future, top, ahead.value), "Forecast"],
    taughtMark(lessons, left),
  ];

  function tell(pointed) {
    const times = [...time, ...ahead.time.filter((at) => at <= x.range[1])];
    const nearest = (best, at, n) => (Math.abs(at - pointed) < Math.abs(times[best] - pointed) ? n : best);
    const n = times.reduce(nearest, 0), m = n - time.length;
    if (!times.length) return null;
    const said = (name, middle, from, to) => middle != null && `${name} ${reading(middle, sensor)}`
      + (from < to ? ` (${reading(from, { ...sensor, unit: "" })} to ${reading(to, { ...sensor, unit: "" })})` : "");
    const lines = m >= 0 ? [said("Forecast", ahead.value[m], least[m], most[m])]
      : [said("Measured", value[n], low[n], high[n]) || "No reading", said("Expected", expected[n])];
    return [times[n], chart.time ? moment(times[n], zone, true) : steps(times[n]), ...lines.filter(Boolean), ...taughtAt(lessons, pointed)];
  }

  return { x, y, marks, tell, notes: lessons, isEmpty: !known.length, fixed: !chart.time };
}

const steps = (count) => `${count} ${count === 1 ? "step" : "steps"} ahead`;

function stepsAxis(counts) {
  const { range, ticks } = numberAxis(around(counts), "", Math.max(1, counts.length / 3));
  return { range, ticks: ticks.map(([count]) => [count, steps(count)]) };
}

function namesAxis(sensor) {
  const names = sensor.kind === "state" ? [0, 1].map((value) => reading(value, sensor)) : sensor.categories;
  const every = Math.ceil(names.length / NAMES_SHOWN);
  return { range: [-0.3, names.length - 0.7], ticks: [...names.entries()].filter(([n]) => n % every === 0) };
}

/** Alerts that overlap are one span, or their washes would add up to a shade that the legend lacks. */
function alerted({ alerts, end }) {
  const spans = [];
  for (const alert of alerts.filter((each) => each.start <= end).sort((a, b) => a.start - b.start)) {
    const stop = alert.state === "open" ? end : alert.time, last = spans.at(-1);
    if (last && alert.start <= last[1]) last[1] = Math.max(last[1], stop);
    else spans.push([alert.start, stop]);
  }
  return spans;
}
