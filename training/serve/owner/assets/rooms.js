// The step that listens for sensors, and lets the owner say where each one is.
import { h } from "../assets/dom.js";
import {
  ask, button, card, checkbox, counted, field, form, hint, input, longList, more, post, select, sentence, suggestions, ticked,
} from "./forms.js";
import { jobPanel, runJob } from "./job.js";

const spaced = (word) => word.replaceAll("_", " ");

export async function roomsStep({ next, redraw, isRevisited }) {
  const site = await ask("sensors"), edits = new Map(), panel = jobPanel(), hasSensors = site.sensors.length > 0;
  const name = input(site.name || "Home", { required: true, maxlength: 100 });
  const timezone = input(site.timezone || Intl.DateTimeFormat().resolvedOptions().timeZone, { required: true, list: "zones" });
  const seconds = select([[10, "10 seconds"], [60, "1 minute"], [600, "10 minutes"], [3600, "1 hour"]], 60);
  const filters = input("", { placeholder: "#" }), rebirth = checkbox(false);
  const alarms = site.sensors.filter((sensor) => sensor.is_alarm);
  const alerting = checkbox(!isRevisited || alarms.some((sensor) => sensor.has_rule));
  const isUsed = (sensor) => !{ ...sensor, ...edits.get(sensor.name) }.ignore;
  const answers = () => ({
    name: name.value, timezone: timezone.value, sensors: Object.fromEntries(edits),
    alarms: Object.fromEntries(alarms.map((sensor) => [sensor.name, alerting.checked && isUsed(sensor)])),
  });
  const listen = async () => {
    const topics = filters.value.split(",").map((each) => each.trim()).filter(Boolean);
    await runJob(panel, "listening", { ...answers(), seconds: Number(seconds.value), filters: topics, rebirth: rebirth.checked });
    await redraw();
  };
  const saveAnd = (then) => () => post("sensors", answers()).then(then);
  const general = h(".pair", field("Name of the site", name), field("Time zone", timezone), suggestions("zones", Intl.supportedValuesOf("timeZone")));
  const options = site.is_ours && more(hasSensors ? "Options for listening again" : "Options",
    h(".pair", field("Listen for", seconds), field("Only these topics", filters, "Such as plant/line1/#, with commas between.")),
    ticked(rebirth, "Ask Sparkplug nodes for their births. This sends them a command."));
  if (!hasSensors && site.is_ours) {
    return card("Find your sensors",
      h("p", "Kithwatch listens to the broker for a minute. Meanwhile, open the doors and walk past the sensors that report only on a change."),
      hint("Home Assistant's other entities reach the broker once you add its MQTT Statestream integration."),
      form([general, options, panel], "Listen", listen, button("No sensor publishes yet", saveAnd(next))));
  }
  const offer = alarms.length > 0 && ticked(alerting, "Raise a critical alert when a leak, smoke or gas sensor goes off",
    h("span.muted.small.about", alarms.map((sensor) => sensor.name).join(", ")));
  return card(`${counted(site.sensors.length, "sensor")} ${site.is_ours ? "found" : "in site.toml"}`,
    h("p", site.is_home
      ? "Check each one's room, and what it is taken for. Activities and care alerts rest on both."
      : "Give each one its room or area, and untick those that you do not want watched."),
    site.notes.map((note) => h("p.notice.warning.small", sentence(note))),
    form([hasSensors && sensorList(site, edits), leftOut(site.left_out), offer, general, options, panel], "Continue", saveAnd(next),
      site.is_ours && button("Listen again", listen), button("Apply", saveAnd(redraw))));
}

function sensorList(site, edits) {
  const row = (sensor) => {
    const edit = (key, value) => edits.set(sensor.name, { ...edits.get(sensor.name), [key]: value });
    const now = { ...sensor, ...edits.get(sensor.name) };
    const used = checkbox(!now.ignore, { "aria-label": `Watch ${sensor.name}`, onchange: () => edit("ignore", !used.checked || null) });
    const room = input(now.place, { list: "rooms", "aria-label": `Room of ${sensor.name}`, oninput: () => edit("place", room.value.trim() || null) });
    const roles = [
      ["", sensor.role ? "Guess from its name" : spaced(sensor.taken_for) || "no sign of people"],
      ...[...new Set([sensor.role, "none", "motion", ...site.things])].filter(Boolean).map((role) => [role, role === "none" ? "no sign of people" : spaced(role)]),
    ];
    const role = select(roles, now.role ?? "", { "aria-label": `Role of ${sensor.name}`, onchange: () => edit("role", role.value || null) });
    const mayShowPeople = sensor.taken_for || sensor.role || ["state", "event"].includes(sensor.kind);
    return h(".line",
      h("label.ticked", used, h("span", h("span.name", sensor.name),
        h("span.muted.small.about", [sensor.last && `${sensor.last} ${sensor.unit}`.trim(), sensor.topic].filter(Boolean).join(" · ")))),
      h("label.cell", h("span", "Room"), room),
      site.is_home && (mayShowPeople ? h("label.cell", h("span", "Taken for"), role) : h("")),
      sensor.doubts.map((doubt) => h("p.doubt.small", sentence(doubt))));
  };
  const rooms = [...new Set([...site.sensors.map((sensor) => sensor.place), ...site.rooms.map(spaced)])].filter(Boolean);
  const head = h(".line.head", h("span", "Sensor"), h("span", "Room"), site.is_home && h("span", "Taken for"));
  return h(site.is_home ? ".with-roles" : ".with-rooms",
    longList(site.sensors, (sensor) => `${sensor.name} ${sensor.place} ${sensor.topic}`, row, head), suggestions("rooms", rooms));
}

const leftOut = (counts) => Object.keys(counts).length > 0
  && h(".stack.tight", Object.entries(counts).map(([reason, count]) => hint(`${count} left out, as ${reason}.`)));
