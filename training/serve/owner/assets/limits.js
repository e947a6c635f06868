// Each sensor's limits, and how closely it is watched.
import { h } from "../assets/dom.js";
import { number } from "../assets/format.js";
import { card, hint, input, longList, select } from "./forms.js";

const MODES = { "": "Fully", watch_only: "Limits only", ignore: "Not at all" };

export function limitSettings(edits) {
  const head = h(".line.head", ["Sensor", "Alert below", "Alert above", "Only after", "Watched"].map((title) => h("span", title)));
  return card("Limits",
    hint("A reading beyond a limit alerts at once. To let short excursions pass, give a time such as 10m or 2h. For a leak sensor or a door, add a rule under Alerts."),
    h(".with-limits", longList(edits.settings.sensors, (sensor) => `${sensor.name} ${sensor.place}`, (sensor) => row(sensor, edits), head)));
}

function row(sensor, edits) {
  const now = { ...sensor, ...edits.sensors.get(sensor.name) };
  const cell = (title, control) => (control.setAttribute("aria-label", `${title}: ${sensor.name}`), h("label.cell", h("span", title), control));
  const limit = (key) => input(now[key], {
    type: "number", step: "any", oninput: ({ target }) => edits.setSensor(sensor, key, target.value === "" ? null : target.valueAsNumber),
  });
  const lasting = input(typeof now.lasting === "number" ? `${now.lasting}s` : now.lasting, {
    oninput: () => edits.setSensor(sensor, "lasting", lasting.value.trim() || null),
  });
  const mode = select(MODES, now.ignore ? "ignore" : now.watch_only ? "watch_only" : "", {
    onchange: () => ["ignore", "watch_only"].forEach((key) => edits.setSensor(sensor, key, mode.value === key || (sensor[key] === false ? false : null))),
  });
  const takesLimits = ["measurement", "counter"].includes(sensor.kind) || sensor.low !== null || sensor.high !== null;
  const usual = sensor.kind === "measurement" && sensor.usual && `usually ${number(sensor.usual[0])} to ${number(sensor.usual[2])} ${sensor.unit}`;
  return h(`.line.${takesLimits ? "" : "unlimited"}`,
    h("span", h("span.name", sensor.name), h("span.muted.small.about", usual || sensor.unit || sensor.kind)),
    takesLimits && [cell("Alert below", limit("low")), cell("Alert above", limit("high")), cell("Only after", lasting)],
    cell("Watched", mode));
}
