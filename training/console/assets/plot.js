// Draws a figure: its marks in an SVG that stretches, and its words as text that the browser lays out around it.
// A library would take longer to load than a gateway takes to sum up a week.
import { h, svg } from "./dom.js";
import { clock, day, DAY, HOUR, MINUTE, wallTime } from "./format.js";

const TICKS = [10_000, 30_000, ...[1, 2, 5, 10, 15, 30].map((n) => n * MINUTE),
  ...[1, 2, 3, 6, 12].map((n) => n * HOUR), ...[1, 2, 7, 30, 90].map((n) => n * DAY)];
const PIXELS_A_TICK = 58;

// An axis is { range: [from, to], ticks: [[value, text]] }. A place on it is a percentage.
export const along = ({ range: [from, to] }) => (value) => Number((100 * (value - from) / (to - from)).toFixed(3));
export const canvas = (...marks) => svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, marks);

export function timeAxis([start, end], zone, pixels) {
  const every = TICKS.find((ms) => (end - start) / ms <= pixels / PIXELS_A_TICK) ?? TICKS.at(-1);
  const instants = multiples(every, wallTime(start, zone), wallTime(end, zone)).map((wall) => {
    const near = 2 * wall - wallTime(wall, zone);
    return wall + near - wallTime(near, zone);
  });
  const text = (ms) => (wallTime(ms, zone) % DAY ? clock(ms, zone, every < MINUTE) : day(ms, zone));
  return { range: [start, end], ticks: [...new Set(instants)].map((ms) => [ms, text(ms)]) };
}

/** Round numbers, no closer than `finest`. */
export function numberAxis([from, to], unit = "", finest = 0) {
  const rough = Math.max((to - from) / 7, finest), power = 10 ** Math.floor(Math.log10(rough));
  const every = power * [1, 2, 5, 10].find((n) => n * power >= rough);
  const text = (value) => `${Number(value.toPrecision(12))} ${unit}`.trim();
  return { range: [from, to], ticks: multiples(every, from, to).map((value) => [value, text(value)]) };
}

/** A range with a little room around the values, also if they are all the same. */
export function around(values) {
  const low = Math.min(...values), high = Math.max(...values);
  const room = high - low > Math.abs(high) * 1e-9 ? (high - low) / 16 : Math.abs(high) / 20 || 1;
  return [low - room, high + room];
}

function multiples(of, from, to) {
  const first = Math.ceil(from / of);
  return Array.from({ length: Math.floor(to / of) - first + 1 }, (_, n) => (first + n) * of);
}

/** The positions of each stretch in which none of the `series` has a gap. */
function runs(...series) {
  const found = [];
  series[0].forEach((_, n) => {
    if (series.some((each) => each[n] == null)) return;
    if (found.at(-1)?.at(-1) === n - 1) found.at(-1).push(n);
    else found.push([n]);
  });
  return found;
}

/** Outlines, for a path's `d`. A lone point is a dot. A value that is `stepped` has held since the point before. */
export function course(x, y, values, stepped = false) {
  const to = (n) => (stepped ? `V${y(values[n])}H${x(n)}` : `L${x(n)} ${y(values[n])}`);
  return runs(values).map(([first, ...rest]) => `M${x(first)} ${y(values[first])}${rest.map(to).join("") || "h0"}`).join("");
}

export function band(x, y, low, high) {
  const edge = (run, values) => run.map((n) => `${x(n)} ${y(values[n])}`);
  return runs(low, high).map((run) => `M${[...edge(run, low), ...edge(run, high).reverse()].join("L")}Z`).join("");
}

export const box = (left, right, top, bottom) => `M${left} ${top}H${right}V${bottom}H${left}Z`;

/** A figure's `marks` are [class, outline, name in the legend]. Its axis `y` runs from the top down.
 *  Its `notes` are { start, label }, written at the foot. */
export function plot({ x, y, marks, isEmpty, notes = [] }) {
  const drawn = marks.filter(([, outline]) => outline), [left, top] = [along(x), along(y)];
  const grid = [...x.ticks.map(([at]) => `M${left(at)} 0V100`), ...y.ticks.map(([at]) => `M0 ${top(at)}H100`)].join("");
  const labels = ({ ticks }, side, place) => ticks.map(([at, text]) => {
    const label = h("span", { title: side === "top" && text }, text);
    label.style[side] = `${place(at)}%`;
    return label;
  });
  return {
    legend: drawn.map(([kind, , name]) => name && h(`span.${kind}`, name)),
    yticks: labels(y, "top", top),
    xticks: labels(x, "left", left),
    notes: notes.map(({ start, label }, n) => {
      const note = h("span", label), from = Math.min(90, Math.max(0, left(start)));
      const next = Math.min(100, ...notes.map((other) => left(other.start)).filter((at, m) => m !== n && at > from));
      Object.assign(note.style, { left: `${from}%`, maxWidth: `${next - from}%` });
      return note;
    }),
    picture: [
      canvas(svg("path.grid", { d: grid }), svg("g.marks", drawn.map(([kind, d]) => svg(`path.${kind}`, { d })))),
      isEmpty && h("p.empty", "Nothing was recorded in this time."),
    ],
  };
}
