// What a relative wants to know: where they are, how today has gone, and the month at a glance.
import { get, link } from "./api.js";
import { empty, h, pill, show, svg } from "./dom.js";
import { alertTone } from "./fleet.js";
import { DAY, MINUTE, clock, day, lasting, moment } from "./format.js";

const CODES = new Map([
  ["b", "In the bedroom"], ["r", "Resting"], ["m", "Moving about"], ["k", "Kitchen"], ["w", "Bathroom"], ["o", "Out"],
  ["?", "Not known"],
]);
const SLOTS = 288, SLOT = 5 * MINUTE, HOURS = [0, 6, 12, 18, 24];
const spanOf = (minutes) => (minutes ? lasting(minutes * MINUTE) : "none");
const minutesOf = (time) => 60 * time.slice(0, 2) + Number(time.slice(3));
const apart = (a, b) => Math.abs(((minutesOf(a) - minutesOf(b) + 2160) % 1440) - 720);
/** Each figure of a day: its field, its title, how it is written, and whether it is far from the usual. */
const FIGURES = [
  ["to_bed_at", "To bed", String, (own, usual) => apart(own, usual) >= 120],
  ["night_visits", "Night visits", String, (own, usual) => own >= usual + 2],
  ["up_at", "Up at", String, (own, usual) => apart(own, usual) >= 90],
  ["meals", "Meals", String, (own, usual, isWholeDay) => isWholeDay && own <= usual - 2],
  ["minutes_out", "Time out", spanOf, () => false],
];
const dates = new Intl.DateTimeFormat("en-GB", { timeZone: "UTC", weekday: "short", day: "numeric", month: "short" });

export function careTab() {
  const present = h("section.card.stack"), month = h("section.card.stack.tight");

  async function ask(gateway) {
    const { now, days } = await get(gateway, "care");
    const alerts = gateway.alerts.filter((alert) => alert.source === "care" && alert.severity !== "info");
    show(present, [now, alerts, gateway.reachable], () => (now ? today(gateway, now, alerts) : empty("Nothing has been heard yet.")));
    show(month, [days, now?.usual], () => days.length > 0 && glance(days, now));
  }

  const caution = h("p.muted.small", "This is not a medical alarm. It knows only what the sensors notice.");
  return { element: h(".stack", present, month, caution), ask };
}

function today(gateway, now, alerts) {
  const zone = gateway.timezone, seen = Date.parse(now.last_seen), asOf = Date.parse(now.time);
  const when = asOf - seen < DAY && day(seen, zone) === day(asOf, zone) ? `at ${clock(seen, zone)}` : `on ${moment(seen, zone)}`;
  // What a gateway said before it went offline is no longer known to be true.
  const presence = gateway.reachable ? now.presence : "unknown";
  const title = { home: "At home", away: "Out", unknown: "Not known" }[presence];
  const where = now.place.endsWith(" door") ? `at the ${now.place}` : `in the ${now.place}`;
  return [
    h(".stack.tight",
      h(".row", h("h2.presence", title), alerts.length > 0 && pill("needs attention", alertTone({ alerts }))),
      h("p.muted", now.last_seen ? `Last seen ${where} ${when}.` : "Nobody has been seen yet.")),
    alerts.map((alert) => h(`p.notice.${alert.severity}`, alert.message, " ",
      h("a", { href: link({ gateway: gateway.id, tab: "Alerts" }) }, "Alerts"))),
    h("dl.figures", FIGURES.map(([field, name, written]) => h("div",
      h("dt.muted.small", name),
      h("dd.figure", figure(now.today.summary[field], written)),
      h("dd.muted.small", now.usual[field] == null ? "nothing usual yet" : `usually ${written(now.usual[field])}`)))),
    now.changes.map((change) => h("p.notice", change)),
  ];
}

const figure = (value, written) => (value == null ? "–" : written(value));

function glance(days, now) {
  const hours = h(".hours", HOURS.map((hour) => h("span", `${String(hour).padStart(2, "0")}:00`)));
  const head = h("tr", h("th", "Day"), h("th.strip", hours), FIGURES.map(([, name]) => h("th.number.roomy", name)));
  const rows = days.map(({ date, summary, slots }) => {
    const isToday = date === now?.today.date;
    const cells = FIGURES.map(([field, , written, isFar]) => {
      const own = summary[field], usual = now?.usual[field];
      const far = own != null && usual != null && isFar(own, usual, !isToday && summary.minutes_out < 12 * 60);
      return h("td.number.roomy", far ? h("mark", { title: `usually ${written(usual)}` }, written(own)) : figure(own, written));
    });
    const name = isToday ? "Today" : dates.format(Date.parse(date));
    return h("tr", h("td.unbroken", name), h("td.strip", strip(isToday ? slots.replace(/\?+$/, "") : slots, name)), cells);
  });
  return [
    h("h2", "The last month"),
    h(".key.small.muted", [...CODES].map(([code, name]) => h(`span.${styleOf(code)}`, name))),
    h("table.month", h("thead", head), h("tbody", rows)),
    h("p.muted.small.roomy", "Each row's bedtime is that of the evening before. Marked figures are far from the usual."),
  ];
}

const styleOf = (code) => `slot-${code === "?" ? "u" : code}`;

function strip(slots, name) {
  const at = (slot) => clock(slot * SLOT, "UTC");
  const runs = [...slots.matchAll(/(.)\1*/g)].map(({ 0: run, 1: code, index }) =>
    svg(`rect.${styleOf(code)}`, { x: index, width: run.length, height: 1 },
      svg("title", `${CODES.get(code)}, ${at(index)} to ${at(index + run.length)}`)));
  return svg("svg", { viewBox: `0 0 ${SLOTS} 1`, preserveAspectRatio: "none", role: "img", "aria-label": name }, runs);
}
