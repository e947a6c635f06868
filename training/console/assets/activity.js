// What people were doing, a lane for each activity, and which sensors decided each change.
import { action, get, link } from "./api.js";
import { range, showRangeButtons, timeChart } from "./chart.js";
import { empty, h, show, table } from "./dom.js";
import { interval, lasting, moment } from "./format.js";
import { along, box, timeAxis } from "./plot.js";
import { askToTeach, zoomTo } from "./teach.js";

const COLOURS = 8, LISTED = 100;

export function activityTab() {
  const chart = timeChart(dragged), buttons = h(".row.ranges"), foot = h(".foot"), changes = h("section.card.stack.tight");
  let gateway, journal;

  function dragged(picked) {
    return gateway.closed ? zoomTo(picked) : askToTeach(gateway, "", journal.labels, picked);
  }

  async function ask(asked) {
    [gateway, journal] = [asked, await get(asked, "journal", range())];
    showRangeButtons(buttons, () => journal.end);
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
  return { element: h(".stack", card, changes), ask };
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

function timeline({ spells, labels, start, end }, zone, pixels) {
  const lanes = [...new Set([...labels, ...spells.map((spell) => spell.label)])];
  const x = timeAxis([start, end], zone, pixels), y = { range: [-0.5, lanes.length - 0.5], ticks: [...lanes.entries()] };
  const left = along(x), top = along(y), shortest = (end - start) / pixels;
  const bar = (spell, n) => box(left(spell.time), left(Math.max(spell.end, spell.time + shortest)), top(n - 0.31), top(n + 0.31));
  const marks = lanes.map((label, n) =>
    [`lane.colour${n % COLOURS}`, spells.filter((spell) => spell.label === label).map((spell) => bar(spell, n)).join("")]);

  function tell(at) {
    const spell = spells.findLast((each) => each.time <= at);
    return spell && [at, interval(spell.time, spell.end, zone), h("strong", spell.label), ...spell.sensors];
  }

  return { x, y, marks, tell, isEmpty: !spells.length, height: 30 * lanes.length };
}
