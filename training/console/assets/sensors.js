// The list of a gateway's sensors, beside the chart of the one chosen.
import { alertList } from "./alerts.js";
import { action, get, link, place } from "./api.js";
import { range, showRangeButtons, timeChart } from "./chart.js";
import { h, pill, show } from "./dom.js";
import { ago, reading } from "./format.js";
import { sensorFigure } from "./sensor_figure.js";
import { sensorList } from "./sensor_list.js";
import { askToTeach, zoomTo } from "./teach.js";

export function sensorsTab() {
  const list = sensorList(), chart = timeChart(dragged);
  const title = h(".title"), buttons = h(".row.spread.ranges"), foot = h(".foot");
  const alerts = h("section.card");
  const card = h("section.card.stack.charted", { hidden: true }, title, buttons, chart.element, foot);
  let gateway, sensor, labels, shown, opening;

  function dragged([start, end]) {
    const within = [Math.min(start, shown.end), Math.min(end, shown.end)];
    return sensor.teachable ? askToTeach(gateway, sensor.name, labels.faults ?? [], within) : zoomTo(within);
  }

  async function ask(asked) {
    gateway = asked;
    const wanted = range(), summing = gateway.closed ? {} : get(gateway, "trends", wanted); // the slowest goes first
    Promise.resolve(summing).catch(() => {}); // told of below
    const live = await get(gateway, "sensors");
    const named = (name) => live.sensors.find((each) => each.name === name);
    opening = named(opening?.name) ?? named(gateway.alerts.flatMap((alert) => alert.sensors)[0])
      ?? live.sensors.find((each) => each.kind === "measurement") ?? live.sensors[0];
    const chosen = named(place().sensor) ?? opening;
    list.show(gateway, live.sensors, chosen?.name);
    card.hidden = !chosen;
    if (!chosen) return;
    if (!sensor) show(title, null, () => [h("h2", chosen.name), h("span.muted.small", "Reading the recording…")]);
    const [series, trends] = await Promise.all([get(gateway, "chart", { ...wanted, sensor: chosen.name }), summing]);
    const moved = sensor && sensor.name !== chosen.name;
    [sensor, labels, shown] = [chosen, live.labels, series];
    list.showTrends(trends);
    describe();
    follow(gateway);
    chart.element.hidden = !series.time && !series.forecast;
    if (!chart.element.hidden) chart.draw((pixels) => sensorFigure(chosen, series, gateway.timezone, pixels));
    if (moved) card.scrollIntoView({ block: "nearest" });
  }

  function describe() {
    const age = sensor.age == null ? "" : `heard ${ago(sensor.age)}`;
    const faulty = sensor.fault && sensor.fault !== "normal";
    show(title, [sensor.name, sensor.value, sensor.fault, age], () => [
      h("", h(".row", h("h2", sensor.name), faulty && pill(sensor.fault, "warning")),
        h("p.muted.small", [sensor.kind, age].filter(Boolean).join(" · "))),
      !gateway.closed && h("span.reading", reading(sensor.value, sensor)),
    ]);
    if (gateway.closed) return;
    showRangeButtons(buttons, () => shown.end);
    const here = place(), lately = () => { dragged([shown.end - (shown.end - shown.start) / 6, shown.end]); };
    show(foot, [sensor.name, sensor.neighbours, sensor.teachable, here], () => [
      h(".muted.small",
        h("p", sensor.teachable ? "Drag over the chart to teach a fault, or to zoom in." : "Drag over the chart to zoom in."),
        sensor.neighbours.length > 0 && h("p", "Neighbours: ", sensor.neighbours.map((name, n) =>
          [n > 0 && ", ", h("a", { href: link({ ...here, sensor: name }) }, name)]))),
      sensor.teachable && action("Teach a fault", lately),
    ]);
  }

  function follow(now) {
    const own = now.alerts.filter((alert) => alert.sensors.includes(sensor?.name));
    show(alerts, [own, now.reachable], () => own.length > 0
      && [h("h3", "Open alerts on this sensor"), alertList(own.map((alert) => [now, alert]))]);
  }

  return { element: h(".split", h(".stack.detail", card, alerts), list.element), ask, follow };
}
