// What people were doing, a lane for each activity, and which sensors decided each change.
import { action, get, link } from "./api.js";
import { plain, range, showRangeButtons, timeChart } from "./chart.js";
import { empty, h, show, table } from "./dom.js";
import { interval, lasting, moment } from "./format.js";
import { askToTeach, zoomTo } from "./teach.js";

const COLOURS = ["#12948d", "#7c5cdb", "#e08a1e", "#3b82d6", "#d6558f", "#6a9a2d", "#8b93a1", "#c2583b"];
const LISTED = 100;

export function activityTab() {
  const chart = timeChart(dragged), buttons = h(".row"), foot = h(".foot"), changes = h("section.card.stack.tight");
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
    await chart.draw(timeline(journal, gateway.timezone));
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

function timeline({ spells, labels, start, end }, zone) {
  const lanes = [...new Set([...labels, ...spells.map((spell) => spell.label)])];
  const lane = spells.map((spell) => lanes.indexOf(spell.label));
  const bars = {
    type: "bar", orientation: "h", width: 0.62, y: lane, hoverinfo: "text",
    base: spells.map((spell) => spell.time),
    x: spells.map((spell) => Math.max(spell.end - spell.time, (end - start) / 600)),
    marker: { color: lane.map((n) => COLOURS[n % COLOURS.length]) },
    unselected: { marker: { opacity: 1 } },
    hovertext: spells.map((spell) => [plain(spell.label), interval(spell.time, spell.end, zone),
      ...spell.sensors.map(plain)].join("<br>")),
  };
  const yaxis = { tickvals: lanes.map((_, n) => n), ticktext: lanes.map(plain), range: [lanes.length - 0.5, -0.5] };
  return { traces: [bars], layout: { height: Math.max(280, 60 + 30 * lanes.length), yaxis }, shown: [start, end], zone };
}
