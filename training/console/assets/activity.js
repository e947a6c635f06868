// What people were doing, a lane for each activity, and which sensors decided each change.
import { action, get, link } from "./api.js";
import { range, showRangeButtons, taughtAt, timeChart } from "./chart.js";
import { empty, h, show, table, toast } from "./dom.js";
import { interval, lasting, moment } from "./format.js";
import { along, box, timeAxis } from "./plot.js";
import { askToTeach, zoomTo } from "./teach.js";

const COLOURS = 8, LISTED = 100;

export function activityTab() {
  const chart = timeChart(dragged), buttons = h(".row.ranges"), foot = h(".foot"), changes = h("section.card.stack.tight");
  let gateway, journal;

  function dragged(picked) {
    if (gateway.closed) return zoomTo(picked);
    const heard = withoutGapsAtItsEnds(picked, journal.gaps);
    if (!heard) return toast("That time has no readings, so it cannot be labelled.");
    return askToTeach(gateway, "", journal.labels, heard);
  }

  function follow(now) {
    gateway = now;
    if (journal) showRangeButtons(buttons, () => journal.end, gateway.reachable);
  }

  async function ask(asked) {
    journal = await get(asked, "timeline", range());
    follow(gateway);
    const lately = () => { dragged([journal.end - (journal.end - journal.start) / 24, journal.end]); };
    show(foot, gateway.closed, () => !gateway.closed && [
      h("p.muted.small", "Drag over the timeline to say what was really going on, or to zoom in."),
      action("Label an activity", lately),
    ]);
    const newest = journal.spells.slice(-LISTED).reverse();
    const facts = newest.map((spell) => [spell.time, spell.label, lasting(spell.end - spell.time)]);
    show(changes, facts, () => [
      h("h2", "Changes, and why"),
      newest.length ? reasons(gateway, newest) : empty("No activity was recognised in this time."),
    ]);
    chart.draw((pixels) => timeline(journal, gateway.timezone, pixels));
  }

  const card = h("section.card.stack.charted", h(".row.spread", h("h2", "Timeline"), buttons), chart.element, foot);
  return { element: h(".stack", card, changes), ask, follow };
}

function withoutGapsAtItsEnds([start, end], gaps) {
  const gapAt = (at) => gaps.find(([from, to]) => from <= at && at <= to);
  const first = gapAt(start)?.[1] ?? start, last = gapAt(end)?.[0] ?? end;
  return first < last && [first, last];
}

function reasons(gateway, spells) {
  const columns = [["From"], ["Activity"], ["For", "unbroken.roomy"], ["Confidence", "unbroken.roomy"], ["Decided by"]];
  return table(columns, spells.map((spell) => [
    moment(spell.time, gateway.timezone),
    h("strong", spell.label),
    lasting(spell.end - spell.time),
    `${Math.round(100 * spell.confidence)}%`,
    spell.sensors.length
      ? spell.sensors.map((sensor, n) => [n > 0 && ", ", h("a", { href: link({ gateway: gateway.id, sensor }) }, sensor)])
      : h("span.muted", "no single sensor"),
  ]));
}

function timeline({ spells, labels, start, end, gaps, lessons }, zone, pixels) {
  const lanes = [...new Set([...labels, ...[...spells, ...lessons].map(({ label }) => label)])];
  const x = timeAxis([start, end], zone, pixels), y = { range: [-0.5, lanes.length - 0.5], ticks: [...lanes.entries()] };
  const left = along(x), top = along(y), shortest = (end - start) / pixels;
  const bar = (from, to, lane, half) => box(left(from), left(Math.max(to, from + shortest)), top(lane - half), top(lane + half));
  const marks = [
    ["gap", gaps.map(([from, to]) => box(left(from), left(to), 0, 100)).join(""), "No readings"],
    ...lanes.map((label, n) => [`lane.colour${n % COLOURS}`,
      spells.filter((spell) => spell.label === label).map((spell) => bar(spell.time, spell.end, n, 0.31)).join("")]),
    ["taught.outlined", lessons.map((each) => bar(each.start, each.end, lanes.indexOf(each.label), 0.42)).join(""), "Taught"],
  ];

  function tell(at) {
    const gap = gaps.find(([from, to]) => from <= at && at <= to);
    if (gap) return [at, interval(...gap, zone), "No readings"];
    const spell = spells.findLast((each) => each.time <= at && at <= each.end);
    return spell && [at, interval(spell.time, spell.end, zone), h("strong", spell.label), ...spell.sensors, ...taughtAt(lessons, at)];
  }

  return { x, y, marks, tell, isEmpty: !spells.length, height: 30 * lanes.length };
}
