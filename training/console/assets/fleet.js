// Every gateway at a glance, and all their open alerts.
import { alertList } from "./alerts.js";
import { link } from "./api.js";
import { empty, h, pill, show } from "./dom.js";

export function fleetPage() {
  const cards = h(".cards"), alerts = h("section.card");
  const refresh = ({ gateways, broker }) => {
    const facts = gateways.map((gateway) => [gateway.id, gateway.state, gateway.site, gateway.problems, rows(gateway)]);
    show(cards, [facts, gateways.map(alertTone)], () => gateways.map(card));
    const open = gateways.flatMap((gateway) => gateway.alerts.map((alert) => [gateway, alert]));
    show(alerts, [gateways.length, open.map(([gateway, alert]) => [gateway.reachable, gateway.closed, alert])], () => {
      if (!gateways.length) return empty(`The broker ${broker} knows of no gateway yet. One appears when its agent starts.`);
      return [h("h2", "Open alerts"), open.length ? alertList(open, true) : empty("No alert is open.")];
    });
  };
  return { elements: [h("h1", "Gateways"), cards, alerts], refresh };
}

export const statePill = ({ state }) => pill(state, { online: "good", offline: "critical" }[state]);

export function alertTone({ alerts }) {
  const unseen = alerts.filter((alert) => !alert.acknowledged);
  return unseen.some((alert) => alert.severity === "critical") ? "critical" : unseen.length ? "warning" : "";
}

function rows(gateway) {
  return [
    ["Alerts", gateway.alerts.length ? `${gateway.alerts.length} open` : "none open"],
    ["Sensors", `${gateway.sensors - gateway.sensors_missing} of ${gateway.sensors} have a value`],
    ["Bundle", gateway.bundle?.slice(0, 12) ?? "none yet"],
    ["Tasks", gateway.tasks.join(", ") || "none"],
    ["Update", gateway.update],
    ["Agent", gateway.version],
  ];
}

function card(gateway) {
  const dressed = {
    Alerts: (text) => (gateway.alerts.length ? pill(text, alertTone(gateway)) : text),
    Bundle: (text) => (gateway.bundle ? h("code", text) : text),
    Update: (text) => (gateway.update_failed ? h(".notice.critical.small", text) : text),
  };
  return h("a.card.stack", { href: link({ gateway: gateway.id }) },
    h("", h(".row.spread", h("h2", gateway.id), statePill(gateway)), h("p.muted.small", gateway.site)),
    h("dl.facts", rows(gateway).map(([name, text]) => [h("dt", name), h("dd", dressed[name]?.(text) ?? text)])),
    gateway.problems.map((problem) => h("p.notice.warning.small", problem)));
}
