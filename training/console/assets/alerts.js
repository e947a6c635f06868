// Alerts, and what can be done about each.
import { action, get, link, send } from "./api.js";
import { dialog, empty, h, pill, show, toast } from "./dom.js";
import { DAY, HOUR, interval, moment, reading } from "./format.js";
import { endSnooze, muteList } from "./mutes.js";
import { teach } from "./teach.js";

const SHOWN = 200, NAMED = 6;
const PAUSES = [["1 hour", HOUR], ["8 hours", 8 * HOUR], ["1 day", DAY], ["1 week", 7 * DAY]];

export function alertsTab() {
  const open = h("section.card"), muted = h("section.card.stack.tight"), cleared = h("section.card");
  return {
    element: h(".stack", open, muted, cleared),
    follow(gateway) {
      const { alerts, reachable, closed, maintenance_until, snoozes, held_back } = gateway;
      const unseen = alerts.filter((alert) => !alert.acknowledged), doubt = unlisted(gateway);
      show(open, [alerts, reachable, closed, maintenance_until, doubt], () => [
        h(".row.spread", h("h2", "Open"), h(".row.actions",
          !closed && !maintenance_until && action("Maintenance", () => maintain(gateway), !reachable),
          alerts.length > 1 && action("Acknowledge all", () => acknowledge(gateway, unseen), !reachable || !unseen.length))),
        alerts.length > 0 && alertList(alerts.map((alert) => [gateway, alert])),
        (doubt || !alerts.length) && empty(doubt || "No alert is open."),
      ]);
      show(muted, [snoozes, held_back, reachable], () => muteList(gateway));
    },
    async ask(gateway) {
      const { alerts, whole } = await get(gateway, "cleared", { span: 30 * DAY });
      show(cleared, [alerts, whole, gateway.reachable], () => [
        h("h2", whole ? "Cleared in the last 30 days" : "Cleared since the console started"),
        alerts.length ? alertList(alerts.map((alert) => [gateway, alert])) : empty("None."),
      ]);
    },
  };
}

/** Why the list of a gateway's open alerts may not be the whole truth, or nothing. */
export function unlisted({ id, reachable, alerts, open_alerts }) {
  if (!reachable) return `Whether ${id} has ${alerts.length ? "other" : "any"} alerts now is unknown.`;
  return open_alerts > alerts.length ? `${id} counts ${open_alerts} open alerts, and the broker has passed on ${alerts.length}.` : "";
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
    alert.sources.join(", "),
    isOpen ? `since ${moment(alert.start, zone)}` : interval(alert.start, alert.time, zone),
    ...alert.sensors.slice(0, NAMED).map((sensor, n) => sensorLink(gateway, alert, sensor, n > 0)),
    !isOpen && alert.acknowledged && "acknowledged",
    isOpen && away && "last known",
    isOpen && alert.snoozed_until && `snoozed until ${moment(alert.snoozed_until, zone)}`,
  ].filter(Boolean);
  const teachable = !gateway.closed && alert.sources.some((source) => ["anomaly", "faults"].includes(source));
  const tone = isOpen && !alert.settled && alert.severity !== "info" ? alert.severity : "";
  return h(`li.alert.${alert.acknowledged ? "seen" : ""}`,
    pill(isOpen ? (alert.settled ? "settled" : alert.severity) : alert.accepted ? "accepted" : "cleared", tone),
    h("", h("p.message", alert.message), h("p.muted.small", details.map((each, n) => [n > 0 && " · ", each]))),
    h(".row.actions",
      isOpen && acknowledgeButton(gateway, alert),
      isOpen && (alert.snoozed_until ? endSnooze(gateway, alert.id) : action("Snooze", () => snooze(gateway, alert), away)),
      isOpen && alert.settled && !gateway.closed && action("Accept", () => accept(gateway, alert), away),
      teachable && action("This was normal", () => teach(gateway, { label: "normal", alert: alert.id }), away)));
}

/** It stays in its place once pressed, so that no other button slides under the pointer. */
function acknowledgeButton(gateway, alert) {
  const text = alert.acknowledged ? "Acknowledged" : "Acknowledge";
  const button = action(text, () => acknowledge(gateway, [alert]), alert.acknowledged || !gateway.reachable);
  button.classList.add("acknowledge");
  return button;
}

/** Each by its id, so that one that has opened since the page was drawn is not among them. */
async function acknowledge(gateway, alerts) {
  const mark = async (undo) => {
    for (const alert of alerts) await send(gateway, "ack", { alert: alert.id, undo });
  };
  await mark(false);
  const undo = action("Undo", async () => (await mark(true), toast("No longer acknowledged.")));
  toast(`Acknowledged: ${alerts.length > 1 ? `${alerts.length} alerts.` : alerts[0].message}`, undo);
}

async function accept(gateway, alert) {
  await send(gateway, "accept", { alert: alert.id });
  toast(`Accepted as the new normal: ${alert.sensors.slice(0, NAMED).join(", ")}.`);
}

/** The message gives the first sensor's figures already. */
function sensorLink(gateway, alert, sensor, withFigures) {
  const seen = alert.seen[sensor], expected = alert.expected[sensor];
  const end = alert.state === "cleared" && alert.time + 4 * HOUR;
  const notation = Object.hasOwn(alert.notations, sensor) && alert.notations[sensor];
  const figures = withFigures && notation && typeof seen === "number" && typeof expected === "number";
  return [
    h("a", { href: link({ gateway: gateway.id, sensor, end }) }, sensor),
    figures && ` ${reading(seen, notation)}, expected ${reading(expected, notation)}`,
  ];
}

function snooze(gateway, alert) {
  const pauses = PAUSES.filter(([, ms]) => !gateway.closed || ms <= DAY); // a longer one must be signed
  askHowLong("Snooze", `${alert.message} It raises no new alert for:`, pauses, async (seconds) => {
    const [, until] = await send(gateway, "snooze", { alert: alert.id, seconds });
    toast(`Snoozed until ${moment(Date.parse(until), gateway.timezone)}.`);
  });
}

function maintain(gateway) {
  askHowLong("Maintenance", "No alert opens for:", PAUSES, (seconds) => send(gateway, "maintenance", { seconds }));
}

function askHowLong(title, text, pauses, act) {
  const choices = pauses.map(([name, ms]) => action(name, () => (box.close(), act(ms / 1000))));
  const box = dialog(title, h("p", text), h(".row", choices), h(".row.buttons", action("Cancel", () => box.close())));
}
