// Every sensor with its value, status, age and a small line of its course. Rows are kept and only changed.
import { link, place } from "./api.js";
import { empty, h, pill, show, svg } from "./dom.js";
import { ago, reading } from "./format.js";
import { canvas, course } from "./plot.js";

const SHOWN = 500;

export function sensorList() {
  const search = h("input", { type: "search", placeholder: "Find a sensor", "aria-label": "Find a sensor", oninput: render });
  const onlyTroubled = h("button", { "aria-pressed": "false", onclick: toggle }, "In trouble");
  const body = h(".sensors", empty("Asking the gateway…")), rows = new Map();
  let gateway, sensors = [], chosen, trends = {};

  function toggle() {
    onlyTroubled.ariaPressed = String(onlyTroubled.ariaPressed !== "true");
    render();
  }

  function render() {
    if (!gateway) return;
    const alerted = new Set(gateway.alerts.flatMap((alert) => alert.sensors));
    const trouble = (sensor) => (sensor.status === "missing" || sensor.status === "never heard" ? sensor.status
      : sensor.fault && sensor.fault !== "normal" ? sensor.fault : alerted.has(sensor.name) ? "alert" : "");
    const wanted = search.value.trim().toLowerCase(), here = place();
    const found = sensors.filter((sensor) => sensor.name.toLowerCase().includes(wanted)
      && (onlyTroubled.ariaPressed !== "true" || trouble(sensor)));
    const listed = found.slice(0, SHOWN);
    const troubled = sensors.filter(trouble).length;
    show(onlyTroubled, troubled, () => `In trouble (${troubled})`);
    for (const sensor of listed) {
      if (!rows.has(sensor.name)) rows.set(sensor.name, newRow(sensor.name));
      const row = rows.get(sensor.name);
      row.element.href = link({ ...here, sensor: sensor.name });
      row.element.ariaCurrent = String(sensor.name === chosen);
      fill(row, sensor, trouble(sensor), Object.hasOwn(trends, sensor.name) ? trends[sensor.name] : []);
    }
    show(body, [listed.map((sensor) => sensor.name), found.length, sensors.length], () => [
      listed.map((sensor) => rows.get(sensor.name).element),
      found.length > SHOWN && empty(`And ${found.length - SHOWN} more. Type part of a name to find them.`),
      !found.length && empty(sensors.length ? "No sensor matches." : "No result about a sensor has been published yet."),
    ]);
  }

  return {
    element: h("section.card.stack.tight", h(".row.filter", search, onlyTroubled), body),
    show: (...given) => (([gateway, sensors, chosen] = given), render()),
    showTrends: (given) => ((trends = given), render()),
  };
}

function newRow(name) {
  const state = h(".muted.small"), value = h(".number"), path = svg("path");
  return { element: h("a.sensor", h("", h(".name", { title: name }, name), state), canvas(path), value), state, value, path };
}

function fill(row, sensor, trouble, trend) {
  const said = [sensor.status ?? sensor.fault, ago(sensor.age)].filter((each) => each && each !== trouble).join(" · ");
  show(row.state, [trouble, said], () => [trouble && pill(trouble, "warning"), said]);
  const value = "value" in sensor ? reading(sensor.value, sensor) : "";
  const expected = sensor.expected == null ? ""
    : `${sensor.value == null ? "estimate" : "expected"} ${reading(sensor.expected, { ...sensor, unit: "" })}`;
  show(row.value, [value, expected], () => [h("", value), h(".muted.small", expected)]);
  const outline = course((n) => (100 * n / Math.max(1, trend.length - 1)).toFixed(1), (y) => 100 - y, trend);
  if (row.path.getAttribute("d") !== outline) row.path.setAttribute("d", outline);
}
