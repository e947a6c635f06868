// Alerts, and what can be done about each.
import { action, get, link, send } from "./api.js";
import { dialog, empty, h, pill, show, toast } from "./dom.js";
import { DAY, HOUR, interval, moment, number } from "./format.js";
import { teach } from "./teach.js";

const SHOWN = 200, NAMED = 6;
const PAUSES = [["1 hour", HOUR], ["8 hours", 8 * HOUR], ["1 day", DAY], ["1 week", 7 * DAY]];

export function alertsTab() {
  const open = h("section.card"), cleared = h("section.card");
  return {
    element: h(".stack", open, cleared),
    follow(gateway) {
      const { alerts, reachable, closed, maintenance_until } = gateway;
      show(open, [alerts, reachable, closed, maintenance_until], () => [
        h(".row.spread", h("h2", "Open"), h(".row.actions", !closed && maintenance(gateway),
          alerts.filter((alert) => !alert.acknowledged).length > 1
            && action("Acknowledge all", () => send(gateway, "ack", { alert: "all" }), !reachable))),
        alerts.length ? alertList(alerts.map((alert) => [gateway, alert])) : empty("No alert is open."),
      ]);
    },
    async ask(gateway) {
      const past = (await get(gateway, "journal", { span: 30 * DAY })).cleared;
      show(cleared, [past, gateway.reachable], () => [
        h("h2", gateway.closed ? "Cleared since the console started" : "Cleared in the last 30 days"),
        past.length ? alertList(past.map((alert) => [gateway, alert])) : empty("None."),
      ]);
    },
  };
}

/** `pairs` are [gateway, alert]. */
export function alertList(pairs, withGateway = false) {
  return [
    h("ul.alerts", pairs.slice(0, SHOWN).map((pair) => item(...pair, withGateway))),
    pairs.length > SHOWN && empty(`And ${pairs.length - SHOWN} more.`),
  ];
}

function item(gateway, alert, withGateway) {
  const isOpen = alert.state === "open", zone = gateway.timezone, away = !gateway.reachable;
  const details = [
    withGateway && h("a", { href: link({ gateway: gateway.id, tab: "Alerts" }) }, gateway.id),
    alert.source,
    isOpen ? `since ${moment(alert.start, zone)}` : interval(alert.start, alert.time, zone),
    ...alert.sensors.slice(0, NAMED).map((sensor, n) => sensorLink(gateway, alert, sensor, n > 0)),
    alert.acknowledged && "acknowledged",
    isOpen && alert.snoozed_until && `snoozed until ${moment(alert.snoozed_until, zone)}`,
  ].filter(Boolean);
  const teachable = !gateway.closed && ["anomaly", "faults"].includes(alert.source);
  const tone = isOpen && alert.severity !== "info" ? alert.severity : "";
  return h(`li.alert.${alert.acknowledged ? "seen" : ""}`,
    pill(isOpen ? alert.severity : "cleared", tone),
    h("", h("p.message", alert.message), h("p.muted.small", details.map((each, n) => [n > 0 && " · ", each]))),
    h(".row.actions",
      isOpen && !alert.acknowledged && action("Acknowledge", () => send(gateway, "ack", { alert: alert.id }), away),
      isOpen && action("Snooze", () => snooze(gateway, alert), away),
      teachable && action("This was normal", () => teach(gateway, { label: "normal", alert: alert.id }), away)));
}

/** The message gives the first sensor's figures already. */
function sensorLink(gateway, alert, sensor, withFigures) {
  const seen = alert.seen[sensor], expected = alert.expected[sensor];
  const end = alert.state === "cleared" && alert.time + 4 * HOUR;
  const figures = withFigures && typeof seen === "number" && typeof expected === "number";
  return [
    h("a", { href: link({ gateway: gateway.id, sensor, end }) }, sensor),
    figures && ` read ${number(seen)}, expected ${number(expected)}`,
  ];
}

function snooze(gateway, alert) {
  const pauses = PAUSES.filter(([, ms]) => !gateway.closed || ms <= DAY); // a longer one must be signed
  askHowLong("Snooze", `${alert.message} It raises no new alert for:`, pauses, async (seconds) => {
    const [, until] = await send(gateway, "snooze", { alert: alert.id, seconds });
    toast(`Snoozed until ${moment(Date.parse(until), gateway.timezone)}.`);
  });
}

function maintenance(gateway) {
  const set = (seconds) => send(gateway, "maintenance", { seconds });
  if (gateway.maintenance_until) return action("End maintenance", () => set(0), !gateway.reachable);
  return action("Maintenance", () => askHowLong("Maintenance", "No alert opens for:", PAUSES, set), !gateway.reachable);
}

function askHowLong(title, text, pauses, act) {
  const choices = pauses.map(([name, ms]) => action(name, () => (box.close(), act(ms / 1000))));
  const box = dialog(title, h("p", text), h(".row", choices), h(".row.buttons", action("Cancel", () => box.close())));
}
