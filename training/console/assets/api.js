// Talks to the console's server, and keeps the page's place in the address.
import { h, toast } from "./dom.js";

export async function call(path, options = {}) {
  const response = await fetch(`api/${path}`, { ...options, headers: { "x-kithwatch": "1" } });
  if (response.ok) return response.json();
  const isJson = response.headers.get("content-type") === "application/json";
  const reason = isJson ? (await response.json()).error : await response.text();
  throw Object.assign(new Error(reason), { status: response.status });
}

const of = (gateway, name) => `gateways/${encodeURIComponent(gateway.id)}/${name}`;
export const get = (gateway, name, query = {}) => call(`${of(gateway, name)}?${new URLSearchParams(query)}`);

export async function send(gateway, name, body) {
  const reply = await call(of(gateway, name), { method: "POST", body: JSON.stringify(body) });
  dispatchEvent(new Event("stale"));
  return reply;
}

/** A button that stays disabled while its action runs, and tells of a refusal. A double click is one click. */
export function action(text, act, disabled = false) {
  const onclick = async ({ detail }) => {
    if (detail > 1) return;
    button.disabled = true;
    try {
      await act();
    } catch (error) {
      toast(`That did not work: ${error.message}`);
    }
    button.disabled = false;
  };
  const button = h("button", { type: "button", disabled, onclick }, text);
  return button;
}

export const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(2)));

export function link(wanted) {
  return `#/${new URLSearchParams(Object.entries(wanted).filter(([, value]) => value))}`;
}

export function go(changes) {
  location.hash = link({ ...place(), ...changes });
}
