// The parts that set-up and Settings are made of.
import { call } from "../assets/api.js";
import { h } from "../assets/dom.js";

const ROWS_AT_ONCE = 60;
const UNREACHABLE = "kith serve does not answer. Start it again, and repeat this";

async function request(path, options) {
  try {
    return await call(`owner/${path}`, options);
  } catch (error) {
    throw error.status ? error : new Error(UNREACHABLE);
  }
}

export const ask = (path, name = "") => request(`${path}?${new URLSearchParams({ name })}`);
export const post = (path, body = {}) => request(path, { method: "POST", body: JSON.stringify(body) });
export const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const fill = (element, ...children) => element.replaceChildren(...h("", ...children).childNodes);

/** A command's message as a sentence. One that starts with a name keeps its spelling, and `keys` are set as code. */
export function sentence(text) {
  const capital = /^(?!kith )[a-z]+ /.test(text) ? text[0].toUpperCase() + text.slice(1) : text;
  const parts = (/[.!?]$/.test(capital) ? capital : `${capital}.`).split(/`([^`]+)`/);
  return parts.map((part, position) => (position % 2 ? h("code", part) : part));
}

export const trouble = (error) => h("p.notice.critical", { role: "alert" }, sentence(error.message));
export const hint = (...text) => h("p.muted.small", ...text);
export const card = (title, ...content) => h("section.card.stack", { "aria-label": title }, h("h2", title), content);
export const more = (title, ...content) => h("details", h("summary", title), h(".stack", content));

let controls = 0;

/** The help is tied to its control as a description, so that it is no part of the control's name. */
export function field(label, control, help) {
  const id = `control-${++controls}`;
  control.id = id;
  if (help) control.setAttribute("aria-describedby", `${id}-help`);
  return h(".field", h("label", { for: id }, label), control, help && h("p.muted.small", { id: `${id}-help` }, help));
}

export const input = (value, attributes = {}) =>
  h("input", { value: value ?? "", autocomplete: "off", autocapitalize: "none", spellcheck: "false", ...attributes });
export const secret = (attributes = {}) => input("", { type: "password", autocomplete: "new-password", ...attributes });
export const checkbox = (checked, attributes = {}) => h("input", { type: "checkbox", checked, ...attributes });
export const ticked = (box, ...text) => h("label.ticked", box, h("span", ...text));
export const suggestions = (id, values) => h("datalist", { id }, values.map((value) => h("option", { value })));

/** `options` has the text of each, by its value. An array of pairs keeps numbers in their order. */
export function select(options, chosen, attributes = {}) {
  const pairs = Array.isArray(options) ? options : Object.entries(options);
  return h("select", attributes, pairs.map(([value, text]) => h("option", { value, selected: `${value}` === `${chosen}` }, text)));
}

/** Its buttons wait while `act` runs, and a refusal is shown above them. It need have no `submit` and `act`. */
export function form(content, submit, act, ...otherButtons) {
  const refusal = h("");
  const button = submit && h("button.primary", { type: "submit" }, submit);
  const element = h("form.stack", content, refusal, h(".row.buttons", button, otherButtons));
  element.attempt = async (work) => {
    const buttons = [...element.querySelectorAll(".buttons button:enabled")];
    for (const each of buttons) each.disabled = true;
    refusal.replaceChildren();
    try {
      await work();
    } catch (error) {
      refusal.replaceChildren(trouble(error));
      refusal.scrollIntoView({ block: "nearest" });
    }
    for (const each of buttons) each.disabled = false;
  };
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    if (act) element.attempt(act);
  });
  return element;
}

/** A further button of the form that it lies in. */
export const button = (text, act) => h("button", { type: "button", onclick: ({ target }) => target.form.attempt(act) }, text);

/** A list that stays quick with thousands of sensors: it has a filter, and shows more when asked. */
export function longList(items, textOf, row, head) {
  const filter = input("", { type: "search", placeholder: "Find a sensor", "aria-label": "Find a sensor" });
  const list = h(".rows");
  const draw = (most) => {
    const words = filter.value.toLowerCase().split(/\s+/);
    const found = items.filter((item) => words.every((word) => textOf(item).toLowerCase().includes(word)));
    const rest = found.length - most;
    fill(list, found.length ? head : h("p.empty", "No sensor has that name."), found.slice(0, most).map(row),
      rest > 0 && h(".rest", h("button", { type: "button", onclick: () => draw(4 * most) }, `Show more of the other ${rest}`)));
  };
  filter.addEventListener("input", () => draw(ROWS_AT_ONCE));
  filter.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
  draw(ROWS_AT_ONCE);
  return h(".stack.tight", items.length > 8 && filter, list);
}
