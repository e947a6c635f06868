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
  let troubled, sensors = [], chosen, trends = {}, first;

  function toggle() {
    onlyTroubled.ariaPressed = String(onlyTroubled.ariaPressed !== "true");
    render();
  }

  function render() {
    if (!troubled) return;
    // The order is settled once, so that no row moves under a finger.
    first ??= sensors.length ? new Map([...troubled.keys()].map((name, n) => [name, n])) : undefined;
    const position = (sensor) => first.get(sensor.name) ?? first.size;
    const wanted = search.value.trim().toLowerCase(), here = place();
    const found = sensors.filter((sensor) => sensor.name.toLowerCase().includes(wanted)
      && (onlyTroubled.ariaPressed !== "true" || troubled.has(sensor.name)));
    const listed = found.sort((a, b) => position(a) - position(b)).slice(0, SHOWN);
    show(onlyTroubled, troubled.size, () => `In trouble (${troubled.size})`);
    for (const sensor of listed) {
      if (!rows.has(sensor.name)) rows.set(sensor.name, newRow(sensor.name));
      const row = rows.get(sensor.name);
      row.element.href = link({ ...here, sensor: sensor.name });
      row.element.ariaCurrent = String(sensor.name === chosen);
      fill(row, sensor, troubled.get(sensor.name), Object.hasOwn(trends, sensor.name) ? trends[sensor.name] : []);
    }
    show(body, [listed.map((sensor) => sensor.name), found.length, sensors.length], () => [
      listed.map((sensor) => rows.get(sensor.name).element),
      found.length > SHOWN && empty(`And ${found.length - SHOWN} more. Type part of a name to find them.`),
      !found.length && empty(sensors.length ? "No sensor matches." : "Nothing is known of its sensors yet."),
    ]);
  }

  return {
    element: h("section.card.stack.tight", h(".row.filter", search, onlyTroubled), body),
    show: (...given) => (([troubled, sensors, chosen] = given), render()),
    showTrends: (given) => ((trends = given), render()),
  };
}

function newRow(name) {
  const state = h(".muted.small"), value = h(".number"), path = svg("path");
  return { element: h("a.sensor", h("", h(".name", { title: name }, name), state), canvas(path), value), state, value, path };
}

function fill(row, sensor, trouble, trend) {
  const unjudged = sensor.status && !trouble && sensor.fault === "not judged" && sensor.fault;
  const parts = [sensor.status ?? sensor.fault, ago(sensor.age), unjudged];
  const said = parts.filter((each) => each && each !== trouble?.word).join(" · ");
  show(row.state, [trouble, said], () => [trouble && pill(trouble.word, trouble.tone), said]);
  const value = "value" in sensor ? reading(sensor.value, sensor) : "";
  const expected = sensor.expected == null ? ""
    : `${sensor.value == null ? "estimate" : "expected"} ${reading(sensor.expected, { ...sensor, unit: "" })}`;
  show(row.value, [value, expected], () => [h("", value), h(".muted.small", expected)]);
  const outline = course((n) => (100 * n / Math.max(1, trend.length - 1)).toFixed(1), (y) => 100 - y, trend);
  if (row.path.getAttribute("d") !== outline) row.path.setAttribute("d", outline);
}
