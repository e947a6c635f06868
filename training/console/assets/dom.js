// Pages are built from elements and text nodes only, so a name from a gateway can never become markup.
const SVG = "http://www.w3.org/2000/svg";

export const h = (spec, ...children) => built((tag) => document.createElement(tag || "div"), spec, children);
export const svg = (spec, ...children) => built((tag) => document.createElementNS(SVG, tag), spec, children);

function built(create, spec, children) {
  const [tag, ...classes] = spec.split(".");
  const element = create(tag);
  element.classList.add(...classes.filter(Boolean));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => [children].flat(9).filter((child) => child || child === 0);
const shownFor = new WeakMap();
let pressed = null;
addEventListener("pointerdown", (event) => (pressed = event.button === 0 ? event.target : null), true);
for (const name of ["pointerup", "pointercancel"]) addEventListener(name, () => (pressed = null), true);

/** Rebuilds an element's content only when `facts` have changed, and never mid-click, so that no click or focus is lost. */
export function show(element, facts, build) {
  const key = JSON.stringify(facts);
  if (shownFor.get(element) === key || element.contains(pressed)) return;
  shownFor.set(element, key);
  element.replaceChildren(...present(build()));
}

export const pill = (text, tone = "") => h(`span.pill.${tone}`, text);
export const empty = (text) => h("p.empty", text);

export function table(columns, rows) {
  const cell = (tag, [, style = ""], content) => h(`${tag}.${style}`, content);
  const head = h("tr", columns.map((column) => cell("th", column, column[0])));
  const body = rows.map((row) => h("tr", row.map((content, n) => cell("td", columns[n], content))));
  return h(".scrolls", h("table", h("thead", head), h("tbody", body)));
}

/** One with a button stays until it is closed or replaced, so that it is not gone just as it is reached for. */
export function toast(text, button) {
  const close = button && h("button.close", { "aria-label": "Close", onclick: () => element.remove() }, "×");
  const element = h(".toast", h("span", text), button, close);
  document.getElementById("toasts").replaceChildren(element);
  if (!button) setTimeout(() => element.remove(), 10_000);
}

/** It has a place in the browser's history, so Back closes it. `closed` resolves once that place is gone again. */
export function dialog(title, ...content) {
  const element = h("dialog.card", { "aria-label": title }, h(".stack", h("h2", title), content));
  const happened = (target, name) => new Promise((resolve) => target.addEventListener(name, resolve, { once: true }));
  history.pushState(null, "");
  let hasLeft = false;
  const left = happened(window, "popstate").then(() => ((hasLeft = true), element.close()));
  element.closed = happened(element, "close").then(() => {
    element.remove();
    if (!hasLeft) history.back();
    return left;
  });
  document.body.append(element);
  element.showModal();
  return element;
}
