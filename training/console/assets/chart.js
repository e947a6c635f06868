// A chart over time that can be dragged over, and the buttons that move it.
import { go, place } from "./api.js";
import { h, show } from "./dom.js";
import { clock, day, DAY, HOUR, MINUTE, wallTime } from "./format.js";

const SPANS = [["1 h", HOUR], ["6 h", 6 * HOUR], ["Day", DAY], ["Week", 7 * DAY]];
const TICKS = [10_000, 30_000, ...[1, 2, 5, 10, 15, 30].map((n) => n * MINUTE),
  ...[1, 2, 3, 6, 12].map((n) => n * HOUR), ...[1, 2, 7, 30, 90].map((n) => n * DAY)];
const PIXELS_A_TICK = 64;

let loading;

/** plotly.js takes a moment to parse, so only a page with a chart loads it, while the gateway is being asked. */
function loadPlotly() {
  loading ??= new Promise((onload, failed) => {
    const onerror = () => ((loading = null), failed(new Error("the chart library did not load")));
    document.head.append(h("script", { src: "plotly.js", onload, onerror }));
  });
  return loading;
}

/** plotly.js reads a few tags in any text that it draws. */
export const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
export const range = () => ({ span: Number(place().span) || DAY, end: Number(place().end) || 0 });

export function showRangeButtons(element, shownEnd) {
  const { span, end } = range();
  const button = (text, changes, more) => h("button", { onclick: () => go(changes()), ...more }, text);
  show(element, [span, end], () => [
    h(".segments", SPANS.map(([text, ms]) => button(text, () => ({ span: ms }), { "aria-pressed": String(ms === span) }))),
    h(".segments",
      button("‹", () => ({ end: Math.round(shownEnd() - span / 2) }), { "aria-label": "Earlier" }),
      button("›", () => ({ end: Math.round(shownEnd() + span / 2) }), { "aria-label": "Later", disabled: !end }),
      button("Live", () => ({ end: 0 }), { "aria-pressed": String(!end) })),
  ]);
}

/** The axis holds plain instants, and is labelled here: plotly.js knows no time zones. */
function timeAxis([start, end], zone, pixels) {
  const every = TICKS.find((ms) => (end - start) / ms <= pixels / PIXELS_A_TICK) ?? TICKS.at(-1);
  const tickvals = [];
  for (let wall = Math.ceil(wallTime(start, zone) / every) * every; wall <= wallTime(end, zone); wall += every) {
    const near = 2 * wall - wallTime(wall, zone);
    tickvals.push(wall + near - wallTime(near, zone));
  }
  const text = (ms) => (wallTime(ms, zone) % DAY ? clock(ms, zone, every < MINUTE) : day(ms, zone));
  return { type: "linear", range: [start, end], tickvals, ticktext: tickvals.map(text), tickangle: 0 };
}

/** `onDrag([start, end])` may give a promise; the chart stands still until it settles. */
export function timeChart(onDrag) {
  const element = h(".plot.chart");
  let newest, drawn, held = false, asking = false, wired = false;
  element.addEventListener("pointerdown", () => {
    held = true;
    const released = new AbortController();
    const release = () => (released.abort(), setTimeout(() => ((held = false), redraw()), 200));
    for (const name of ["pointerup", "pointercancel"]) addEventListener(name, release, { signal: released.signal });
  });

  async function selected(event) {
    if (!event?.range || asking) return;
    asking = true;
    await onDrag([...event.range.x].sort((a, b) => a - b));
    [asking, drawn] = [false, null];
    redraw();
  }

  async function redraw() {
    await loadPlotly();
    const key = JSON.stringify([newest, element.clientWidth, matchMedia("(prefers-color-scheme: dark)").matches]);
    if (held || asking || key === drawn || !newest || !element.isConnected) return;
    drawn = key;
    const { traces, layout, shown, zone } = structuredClone(newest);
    const xaxis = shown ? timeAxis(shown, zone, element.clientWidth - 60) : layout.xaxis;
    const dragging = { dragmode: shown ? "select" : false, selectdirection: "h", selections: [] };
    await drawPlot(element, traces, { ...layout, ...dragging, xaxis }, { doubleClick: false });
    if (!wired) element.on("plotly_selected", selected);
    wired = true;
  }

  loadPlotly().catch(() => {}); // told of when the chart is drawn
  return { element, draw: (figure) => ((newest = figure), redraw()) };
}
