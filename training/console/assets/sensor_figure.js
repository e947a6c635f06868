// One sensor's readings, what its neighbours expected, its forecast, its limits and its alerts.
import { plain } from "./chart.js";
import { clock, day, reading } from "./format.js";

const READ = "#12948d", EXPECTED = "#8b93a1", FORECAST = "#7c5cdb", LIMIT = "#d64545", ALERT = "#e9a23b";

export function sensorFigure(sensor, chart, zone) {
  const { forecast, time } = chart, discrete = ["state", "category"].includes(sensor.kind);
  const when = (x) => (time ? `${day(x, zone)} ${clock(x, zone, true)}` : `${x} steps ahead`);
  const line = (name, x, y, style) => ({
    name, x, y, mode: "lines", line: { width: 1.8, ...style }, hoverinfo: "text",
    text: y.map((value, n) => `${name} ${plain(reading(value, sensor))}<br>${when(x[n])}`),
  });
  const traces = [];
  if (time) {
    if (sensor.kind === "measurement") traces.push(band(time, chart.low, chart.high, `${READ}2e`));
    if (chart.expected.some((value) => value !== null)) {
      traces.push(line("Expected", time, chart.expected, { color: EXPECTED, width: 1.4 }));
    }
    traces.push(line("Measured", time, chart.value, { color: READ, shape: discrete ? "vh" : "linear" }));
  }
  if (forecast) {
    traces.push(band(forecast.time, forecast.low ?? [], forecast.high ?? [], `${FORECAST}30`));
    traces.push(line("Forecast", forecast.time, forecast.value, { color: FORECAST }));
  }
  const names = sensor.kind === "state" ? ["off", "on"] : sensor.categories;
  const yaxis = discrete
    ? { tickvals: names.map((_, n) => n), ticktext: names.map(plain), range: [-0.3, names.length - 0.7] }
    : { ticksuffix: sensor.unit ? ` ${plain(sensor.unit)}` : "" };
  const layout = { height: innerWidth > 700 ? 340 : 280, showlegend: true, hovermode: "closest", hoverdistance: 60, yaxis };
  if (!time) return { traces, layout: { ...layout, xaxis: { title: { text: "Steps ahead" } } } };
  // A short span would be crowded out by the whole horizon.
  const end = Math.min(forecast?.time.at(-1) ?? chart.end, chart.end + (chart.end - chart.start));
  return { traces, layout: { ...layout, shapes: shapes(sensor, chart) }, shown: [chart.start, Math.max(end, chart.end)], zone };
}

/** One closed outline for each run without a gap. */
function band(time, low, high, fillcolor) {
  const x = [], y = [];
  let run = [];
  for (let n = 0; n <= time.length; n++) {
    if (low[n] != null && high[n] != null) run.push(n);
    else if (run.length) {
      const back = [...run].reverse();
      x.push(...run.map((at) => time[at]), ...back.map((at) => time[at]), null);
      y.push(...run.map((at) => low[at]), ...back.map((at) => high[at]), null);
      run = [];
    }
  }
  return { x, y, fill: "toself", fillcolor, mode: "lines", line: { width: 0 }, hoverinfo: "skip", showlegend: false };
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

function shapes(sensor, chart) {
  const inLegend = (name) => (shape, n) => ({ ...shape, name, showlegend: n === 0 });
  const alerts = alerted(chart).map(([x0, x1]) => ({
    type: "rect", yref: "paper", y0: 0, y1: 1, x0, x1, fillcolor: `${ALERT}2b`, line: { width: 0 }, layer: "below",
  }));
  const limits = [sensor.low, sensor.high].filter((limit) => limit != null).map((limit) => ({
    type: "line", xref: "paper", x0: 0, x1: 1, y0: limit, y1: limit, line: { color: LIMIT, width: 1.2, dash: "dot" },
  }));
  return [...alerts.map(inLegend("Alert")), ...limits.map(inLegend("Limit"))];
}
