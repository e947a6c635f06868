// The site's own rules, as sentences, and the form that edits one. A key that the form does not show stays as it is.
import { dialog, h, pill } from "../assets/dom.js";
import { card, field, fill, form, hint, input, post, select, suggestions } from "./forms.js";

const KINDS = {
  sensor: "A sensor is on, or reads a value",
  place: "Someone is in a room",
  quiet: "Nothing has moved by a time of day",
  task: "A model finds something",
};
const COMPARISONS = { on: "is on, open or pressed", equals: "is", above: "is above", below: "is below", outside: "is below or above" };
const SHOWN_KEYS = ["name", "task", "field", "sensor", "place", "equals", "above", "below", "between", "quiet_between", "lasting", "severity"];
const has = (value) => value !== undefined;
const span = (lasting) => (typeof lasting === "number" ? `${lasting}s` : lasting);
const kindOf = (rule) => (rule.task ? "task" : rule.quiet_between ? "quiet" : rule.place ? "place" : "sensor");

export function ruleSettings(edits) {
  const list = h(".rows"), rules = () => edits.rules ?? edits.settings.rules;
  const keep = (changed) => (edits.set("rules", changed, edits.settings.rules), draw());
  const edit = (old) => ruleDialog(old ?? {}, edits.settings, async (rule) => {
    const changed = old ? rules().map((each) => (each === old ? rule : each)) : [...rules(), rule];
    await post("settings/check", { ...edits.form, rules: changed });
    keep(changed);
  });
  const row = (rule) => h(".row.spread.line",
    h("span.grows", h("span.name", rule.name), " ", pill(rule.severity ?? "warning", rule.severity ?? "warning"), h("span.muted.small.about", described(rule))),
    h(".row",
      h("button", { "aria-label": `Edit ${rule.name}`, onclick: () => edit(rule) }, "Edit"),
      h("button", { "aria-label": `Remove ${rule.name}`, onclick: () => keep(rules().filter((each) => each !== rule)) }, "Remove")));
  const draw = () => fill(list, rules().map(row));
  draw();
  return card("Rules", hint("A rule alerts on something that you know to be wrong: a leak, the door at night, no movement by nine."),
    list, h(".row", h("button", { onclick: () => edit() }, "Add a rule")));
}

function described(rule) {
  const bounds = [has(rule.below) && `below ${rule.below}`, has(rule.above) && `above ${rule.above}`].filter(Boolean).join(" or ");
  const value = has(rule.equals) ? rule.equals : bounds || "on";
  const condition = {
    sensor: () => `${rule.sensor} is ${value}`,
    place: () => `Someone is in ${rule.place}`,
    quiet: () => `Nothing from ${rule.sensor || rule.place || "any sensor that sees people"} between ${rule.quiet_between.join(" and ")}`,
    task: () => `The ${rule.field ?? "label"} of ${rule.task}${rule.sensor ? ` for ${rule.sensor}` : ""} is ${value}`,
  }[kindOf(rule)]();
  return [condition, rule.lasting && `for ${span(rule.lasting)}`, rule.between && `between ${rule.between.join(" and ")}`].filter(Boolean).join(", ");
}

function comparisonOf(rule) {
  if (has(rule.above)) return has(rule.below) ? "outside" : "above";
  return has(rule.below) ? "below" : has(rule.equals) ? "equals" : "on";
}

function ruleDialog(rule, { sensors, tasks }, save) {
  const hours = rule.between ?? rule.quiet_between ?? [], numeric = { type: "number", step: "any", required: true };
  const controls = {
    name: input(rule.name, { required: true, maxlength: 100 }),
    kind: select(KINDS, kindOf(rule)),
    task: select([...new Set([rule.task, ...tasks, "activity"])].filter(Boolean).map((task) => [task, task]), rule.task ?? "activity"),
    field: input(rule.field ?? "label", { required: true }),
    sensor: input(rule.sensor, { list: "sensor-names" }),
    place: input(rule.place, { list: "places" }),
    comparison: select(COMPARISONS, comparisonOf(rule)),
    equals: input(has(rule.equals) ? `${rule.equals}` : "", { required: true }),
    below: input(rule.below, numeric),
    above: input(rule.above, numeric),
    lasting: input(span(rule.lasting), { placeholder: "such as 10m" }),
    severity: select({ info: "Info", warning: "Warning", critical: "Critical" }, rule.severity ?? "warning"),
    from: input(hours[0]?.padStart(5, "0"), { type: "time" }),
    until: input(hours[1]?.padStart(5, "0"), { type: "time" }),
  };
  const labels = {
    name: "Name", kind: "Alert when", task: "Task", field: "Field of its results", sensor: "Sensor", place: "Room", comparison: "And it",
    equals: "Value", below: "Below", above: "Above", lasting: "For at least", severity: "Severity", from: "From", until: "Until",
  };
  const fields = Object.fromEntries(Object.entries(controls).map(([key, control]) => [key, field(labels[key], control)]));
  const arrange = () => {
    const kind = controls.kind.value, compares = kind === "sensor" || kind === "task", how = compares && controls.comparison.value;
    const applies = {
      task: kind === "task", field: kind === "task", sensor: kind !== "place", place: !compares, comparison: compares, lasting: kind !== "quiet",
      equals: how === "equals", below: how === "below" || how === "outside", above: how === "above" || how === "outside",
    };
    for (const [key, isShown] of Object.entries(applies)) fields[key].hidden = controls[key].disabled = !isShown;
    const needed = { sensor: kind === "sensor", place: kind === "place", from: kind === "quiet", until: kind === "quiet", lasting: false };
    for (const [key, isNeeded] of Object.entries(needed)) {
      controls[key].required = isNeeded;
      fields[key].firstChild.textContent = isNeeded ? labels[key] : `${labels[key]} (optional)`;
    }
  };
  const element = form([
    fields.name, fields.kind,
    h(".pair", Object.values(fields).slice(2)),
    suggestions("sensor-names", sensors.map((sensor) => sensor.name)),
    suggestions("places", [...new Set(sensors.map((sensor) => sensor.place))].filter(Boolean)),
  ], "Keep", () => save(ruleFrom(controls, rule)).then(() => box.close()), h("button", { type: "button", onclick: () => box.close() }, "Cancel"));
  controls.sensor.addEventListener("input", () => {
    const fitting = { measurement: "above", counter: "above", category: "equals" }[sensors.find(({ name }) => name === controls.sensor.value)?.kind];
    if (fitting && controls.kind.value === "sensor" && controls.comparison.value === "on") controls.comparison.value = fitting;
  });
  fields.from.classList.add("from");
  element.addEventListener("input", arrange);
  arrange();
  const box = dialog(rule.name ? "Edit the rule" : "Add a rule", element);
}

function ruleFrom(controls, old) {
  const text = (key) => (controls[key].disabled ? "" : controls[key].value.trim());
  const kind = text("kind"), rule = {};
  for (const key of ["name", "task", "field", "sensor", "place", "equals", "lasting"]) if (text(key)) rule[key] = text(key);
  for (const key of ["below", "above"]) if (text(key)) rule[key] = Number(text(key));
  if (kind === "task" && text("comparison") === "on") rule.equals = true;
  if (kind === "task" && ["true", "false"].includes(rule.equals)) rule.equals = rule.equals === "true";
  if (Boolean(text("from")) !== Boolean(text("until"))) throw new Error("give both times of day, or neither");
  if (text("from")) rule[kind === "quiet" ? "quiet_between" : "between"] = [text("from"), text("until")];
  if (text("severity") !== "warning" || old.severity) rule.severity = text("severity");
  return { ...rule, ...Object.fromEntries(Object.entries(old).filter(([key]) => !SHOWN_KEYS.includes(key))) };
}
