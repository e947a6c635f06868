// The list of a gateway's sensors, beside the chart of the one chosen and the graph of their neighbours.
import { alertList } from "./alerts.js";
import { action, get, link, place } from "./api.js";
import { range, showRangeButtons, timeChart } from "./chart.js";
import { h, pill, show, toast } from "./dom.js";
import { ago, reading, STALE_AFTER_MS } from "./format.js";
import { neighbourGraph } from "./neighbours.js";
import { sensorFigure } from "./sensor_figure.js";
import { sensorList } from "./sensor_list.js";
import { askToTeach, zoomTo } from "./teach.js";
import { aged, troubles } from "./trouble.js";

export function sensorsTab() {
  const list = sensorList(), chart = timeChart(dragged), graph = neighbourGraph();
  const title = h(".title"), buttons = h(".row.spread.ranges"), foot = h(".foot");
  const alerts = h("section.card"), stranger = h("p.notice.warning");
  const card = h("section.card.stack.charted", { hidden: true }, title, buttons, chart.element, foot);
  const element = h(".split", h(".stack.detail", stranger, card, alerts, graph.element), list.element);
  let gateway, live, heardAt, opening;
  /** The chart on the page: { sensor, series }. It may still be that of the sensor chosen before. */
  let drawn;

  const named = (name) => live.sensors.find((each) => each.name === name);
  const chosenName = () => place().sensor ?? opening;

  function dragged([start, end]) {
    const { sensor, series } = drawn;
    if (start >= series.end) return toast("That is the forecast, which has no readings yet. Drag over the past.");
    const past = [start, Math.min(end, series.end)];
    return sensor.teachable ? askToTeach(gateway, sensor.name, live.labels.faults ?? [], past) : zoomTo(past);
  }

  async function ask() {
    const wanted = range(), canSum = gateway.reachable && !gateway.closed;
    const summing = canSum ? get(gateway, "trends", wanted) : null; // the slowest goes first
    summing?.catch(() => {}); // told of below
    live = await get(gateway, "sensors");
    heardAt = Date.now() - 1000 * live.age;
    const fallback = live.sensors.find((each) => each.kind === "measurement") ?? live.sensors[0];
    if (!named(opening)) opening = troubles(gateway, live.sensors).keys().next().value ?? fallback?.name;
    follow(gateway);
    if (!gateway.reachable) return;
    const sensor = named(chosenName());
    const [series, trends] = await Promise.all([sensor && get(gateway, "chart", { ...wanted, sensor: sensor.name }), summing]);
    if (trends) list.showTrends(trends);
    if (sensor) draw({ ...sensor, decimals: series.decimals ?? sensor.decimals }, series);
    if (canSum) await graph.ask(gateway, chosenName());
    follow(gateway);
  }

  function draw(sensor, series) {
    const hasMoved = drawn && drawn.sensor.name !== sensor.name;
    drawn = { sensor, series };
    follow(gateway);
    if (!chart.element.hidden) chart.draw((pixels) => sensorFigure(sensor, series, gateway.timezone, pixels));
    if (hasMoved) card.scrollIntoView({ block: "nearest" });
  }

  /** Called every second, whether or not the gateway answers. */
  function follow(now) {
    gateway = now;
    if (!live) return;
    const silentMs = Date.now() - heardAt, isCurrent = gateway.reachable && silentMs < STALE_AFTER_MS;
    const sensors = isCurrent ? live.sensors : aged(live.sensors, silentMs / 1000);
    const troubled = troubles(gateway, sensors), name = chosenName();
    const sensor = sensors.find((each) => each.name === name);
    element.classList.toggle("stale", !isCurrent);
    list.show(troubled, sensors, name);
    graph.show(troubled, name, isCurrent);
    const isKnownAbsent = name && !sensor && live.sensors.length > 0;
    const why = gateway.closed ? "Nothing has been published about a sensor" : "This gateway has no sensor";
    stranger.textContent = isKnownAbsent ? `${why} “${name}”. Choose one from the list.` : "";
    card.hidden = !sensor;
    if (sensor) describe(sensor, troubled.get(name), isCurrent);
    const own = gateway.alerts.filter((alert) => alert.sensors.includes(name));
    show(alerts, [own, gateway.reachable], () => own.length > 0
      && [h("h3", "Open alerts on this sensor"), alertList(own.map((alert) => [gateway, alert]))]);
  }

  function describe(sensor, trouble, isCurrent) {
    const hasChart = drawn?.sensor.name === sensor.name && Boolean(drawn.series.time || drawn.series.forecast);
    const age = sensor.age == null ? "" : `${isCurrent ? "" : "last "}heard ${ago(sensor.age)}`;
    const wait = !drawn && gateway.reachable && "reading the recording…";
    show(title, [sensor.name, reading(sensor.value, sensor), trouble, age, wait], () => [
      h("", h(".row", h("h2", sensor.name), trouble && pill(trouble.word, trouble.tone)),
        h("p.muted.small", [sensor.kind, age, wait].filter(Boolean).join(" · "))),
      "value" in sensor && h("span.reading", reading(sensor.value, sensor)),
    ]);
    chart.element.hidden = !hasChart;
    buttons.hidden = foot.hidden = !hasChart || !drawn.series.time;
    if (buttons.hidden) return;
    showRangeButtons(buttons, () => drawn.series.end, isCurrent);
    const here = place(), lately = ({ start, end } = drawn.series) => { dragged([end - (end - start) / 6, end]); };
    show(foot, [sensor.name, sensor.neighbours, sensor.teachable, here, gateway.reachable], () => [
      h(".muted.small",
        h("p", sensor.teachable ? "Drag over the chart to teach a fault, or to zoom in." : "Drag over the chart to zoom in."),
        sensor.neighbours.length > 0 && h("p", "Neighbours: ", sensor.neighbours.map((name, n) =>
          [n > 0 && ", ", h("a", { href: link({ ...here, sensor: name }) }, name)]))),
      sensor.teachable && action("Teach a fault", () => lately(), !gateway.reachable),
    ]);
  }

  return { element, ask, follow };
}
