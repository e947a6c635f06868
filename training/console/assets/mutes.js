// Every snooze and maintenance, on every page, each with the way to end it.
import { action, link, send } from "./api.js";
import { h, show } from "./dom.js";
import { moment } from "./format.js";

const SHOWN = 2;

export const isMuted = (gateway) => Boolean(gateway.maintenance_until) || gateway.snoozes.length > 0;
export const endSnooze = (gateway, alert, text = "End snooze") =>
  action(text, () => send(gateway, "snooze", { alert, seconds: 0 }), !gateway.reachable);

export function showMutes(element, gateways, withNames) {
  const muted = gateways.filter(isMuted);
  const facts = muted.map((each) => [each.id, each.reachable, each.maintenance_until, each.snoozes, each.held_back.length]);
  show(element, [facts, withNames], () => {
    const lines = muted.flatMap((gateway) => mutesOf(gateway).map(([text, button]) => h(".mute",
      h("a", { href: link({ gateway: gateway.id, tab: "Alerts" }) }, withNames && `${gateway.id}: `, text), button)));
    return [lines.slice(0, SHOWN), lines.length > SHOWN && h(".mute", `And ${lines.length - SHOWN} more.`)];
  });
}

function mutesOf(gateway) {
  const { maintenance_until, snoozes, held_back } = gateway, at = (text) => moment(Date.parse(text), gateway.timezone);
  const held = held_back.length ? ` ${held_back.length} held back.` : "";
  const latest = snoozes.map((snooze) => snooze.until).sort().at(-1);
  return [
    maintenance_until && [`In maintenance: no alert opens until ${at(maintenance_until)}.${held}`,
      action("End maintenance", () => send(gateway, "maintenance", { seconds: 0 }), !gateway.reachable)],
    snoozes.length === 1 && [`Snoozed until ${at(latest)}: ${about(gateway, snoozes[0])}`, endSnooze(gateway, snoozes[0].alert)],
    snoozes.length > 1 && [`${snoozes.length} snoozes, the last until ${at(latest)}.`, endSnooze(gateway, "all", "End snoozes")],
  ].filter(Boolean);
}

/** A snooze outlives its alert. */
const about = ({ alerts }, snooze) =>
  alerts.find((alert) => alert.id === snooze.alert)?.sensors.slice(0, 3).join(", ") || snooze.keys.join(", ");

/** For the Alerts page: each snooze by itself, and what would have an alert but for a mute. */
export function muteList(gateway) {
  const rows = gateway.snoozes.map((snooze) => h(".row.spread",
    h("p", `${about(gateway, snooze)}: snoozed until ${moment(Date.parse(snooze.until), gateway.timezone)}`),
    endSnooze(gateway, snooze.alert)));
  const held = gateway.held_back.map(({ severity, message }) => h(`p.notice.${severity}`, `Held back: ${message}`));
  return rows.length + held.length > 0 && [h("h2", "Muted"), rows, held];
}
