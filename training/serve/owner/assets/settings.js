// The Settings page. Edits to limits, rules and sensitivity are held here until they are reviewed and deployed.
import { go, link, place } from "../assets/api.js";
import { h } from "../assets/dom.js";
import { brokerSettings } from "./broker.js";
import { deviceSettings } from "./devices.js";
import { ask, counted, fill, select, sentence, trouble } from "./forms.js";
import { rootKey } from "./keys.js";
import { limitSettings } from "./limits.js";
import { notificationSettings } from "./notifications.js";
import { review } from "./review.js";
import { ruleSettings } from "./rules.js";
import { sensitivitySettings } from "./sensitivity.js";

const TABS = { "": "Alerts", limits: "Limits", notifications: "Notifications", site: "Site" };

/** What the owner has changed, against `settings` as the server last gave them. */
class Edits {
  constructor(onChange) {
    this.onChange = onChange;
    this.clear();
  }

  clear() {
    this.sensors = new Map();
    this.rules = null;
    this.budget = null;
  }

  /** Rules are sent as a whole list, so edits to them are dropped if site.toml has other rules by now. */
  rebase(settings) {
    if (JSON.stringify(settings.rules) !== JSON.stringify(this.settings?.rules)) this.rules = null;
    this.settings = settings;
  }

  setSensor(sensor, key, value) {
    const keys = { ...this.sensors.get(sensor.name), [key]: value };
    if (value === sensor[key]) delete keys[key];
    if (Object.keys(keys).length) this.sensors.set(sensor.name, keys);
    else this.sensors.delete(sensor.name);
    this.onChange();
  }

  set(name, value, unchanged) {
    this[name] = JSON.stringify(value) === JSON.stringify(unchanged) ? null : value;
    this.onChange();
  }

  get count() {
    return this.sensors.size + (this.rules !== null) + (this.budget !== null);
  }

  get form() {
    const { version, gateway, hindrance } = this.settings;
    return { version, gateway: hindrance ? "" : gateway, sensors: Object.fromEntries(this.sensors), rules: this.rules, false_alarms_per_week: this.budget };
  }
}

export async function settingsPage(page) {
  const head = h(".row.spread"), tabs = h("nav.tabs"), body = h(".stack"), bar = h(".pending.row.spread");
  const edits = new Edits(drawBar);
  page.replaceChildren(head, tabs, body, bar);
  let turns = 0;

  function drawBar() {
    const { count, settings } = edits;
    const discard = () => (edits.clear(), redraw());
    const open = () => [...body.querySelectorAll("input[type=number]")].every((each) => each.reportValidity()) && review(edits, reload);
    fill(bar, (count > 0 || settings?.undeployed.length > 0) && [
      h("span", count ? counted(count, "unsaved change") : "site.toml has changes that the gateway does not run yet"),
      h(".row", count > 0 && h("button", { onclick: discard }, "Discard"), h("button.primary", { onclick: open }, "Review")),
    ]);
  }

  async function reload() {
    const settings = await ask("settings", place().gateway ?? "");
    edits.rebase(settings);
    const choice = select(settings.gateways.map((name) => [name, name]), settings.gateway, { "aria-label": "Gateway", onchange: () => go({ gateway: choice.value }) });
    fill(head, h("h1", "Settings"), settings.gateways.length > 1 && choice);
    await redraw();
  }

  async function content(tab) {
    const { settings } = edits;
    if (tab === "notifications") return notificationSettings(redraw);
    if (tab === "site") return [await deviceSettings(settings, reload), await brokerSettings(reload), rootKey(await ask("keys"), redraw)];
    const notices = [
      settings.hindrance && h("p.notice.warning", sentence(`Changes can be saved, but not deployed: ${settings.hindrance}`)),
      settings.mistake && h("p.notice.critical", sentence(settings.mistake)),
    ];
    return [notices, tab === "limits" ? limitSettings(edits) : [sensitivitySettings(edits), ruleSettings(edits)]];
  }

  async function redraw() {
    const turn = ++turns, { tab = "", gateway } = place();
    fill(tabs, Object.entries(TABS).map(([name, title]) => h("a", { href: link({ tab: name, gateway }), "aria-current": name === tab && "page" }, title)));
    const shown = await content(tab).catch(trouble);
    if (turn === turns) fill(body, shown);
    drawBar();
  }

  const load = () => reload().catch((error) => fill(body, trouble(error)));
  addEventListener("hashchange", () => (edits.settings && [undefined, edits.settings.gateway].includes(place().gateway) ? redraw() : load()));
  addEventListener("beforeunload", (event) => edits.count && event.preventDefault());
  await load();
}
