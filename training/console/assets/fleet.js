// Every gateway at a glance, and all their open alerts.
import { alertList, unlisted } from "./alerts.js";
import { link } from "./api.js";
import { empty, h, pill, show } from "./dom.js";
import { isMuted } from "./mutes.js";

export function fleetPage() {
  const cards = h(".cards"), alerts = h("section.card");
  const refresh = ({ gateways, broker, connected }) => {
    const facts = gateways.map((gateway) => [gateway.id, gateway.site, gateway.problems, rows(gateway), stateOf(gateway)]);
    show(cards, [facts, gateways.map(alertTone)], () => gateways.map(card));
    const open = gateways.flatMap((gateway) => gateway.alerts.map((alert) => [gateway, alert]));
    const doubts = gateways.map(unlisted).filter(Boolean);
    show(alerts, [gateways.length, connected, doubts, open.map(([gateway, alert]) => [gateway.reachable, gateway.closed, alert])], () => {
      if (!gateways.length && !connected) return empty("Nothing is known until the broker is connected.");
      if (!gateways.length) return empty(`The broker ${broker} knows of no gateway yet. One appears when its agent starts.`);
      const none = !open.length && !doubts.length && empty("No alert is open.");
      return [h("h2", "Open alerts"), open.length > 0 && alertList(open, true), doubts.slice(0, 5).map(empty), none];
    });
  };
  return { elements: [h("h1", "Gateways"), cards, alerts], refresh };
}

export const statePill = (gateway) => pill(...stateOf(gateway));

/** Green is for a gateway that is there, has something to watch, and may speak up. */
function stateOf(gateway) {
  if (!gateway.reachable) return [gateway.state, gateway.state === "unknown" ? "" : "critical"];
  if (isMuted(gateway)) return [`online, ${gateway.maintenance_until ? "in maintenance" : "snoozed"}`, "warning"];
  if (!gateway.bundle) return ["online, with no bundle", "warning"];
  return gateway.sensors_missing < gateway.sensors ? ["online", "good"] : ["online, hears no sensor", "warning"];
}

export function alertTone({ alerts }) {
  const unseen = alerts.filter((alert) => !alert.acknowledged && !alert.settled);
  return unseen.some((alert) => alert.severity === "critical") ? "critical" : unseen.length ? "warning" : "";
}

function rows(gateway) {
  const count = Math.max(gateway.alerts.length, gateway.open_alerts * gateway.reachable);
  const withValue = `${gateway.sensors - gateway.sensors_missing} of ${gateway.sensors} have a value`;
  return [
    ["Alerts", gateway.reachable ? `${count || "none"} open` : count ? `${count} open when last heard` : "unknown"],
    ["Sensors", gateway.reachable ? withValue : "unknown"],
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
