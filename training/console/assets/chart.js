// A chart over time that can be dragged over, and the buttons that move it.
import { go, place } from "./api.js";
import { h, show } from "./dom.js";
import { DAY, HOUR } from "./format.js";
import { along, box, plot } from "./plot.js";

const SPANS = [["1 h", HOUR], ["6 h", 6 * HOUR], ["Day", DAY], ["Week", 7 * DAY]];
const LEAST_DRAG_PIXELS = 8;

/** What was taught, as a mark of a figure: a bar along the foot of the chart. */
export const taughtMark = (lessons, left) =>
  ["taught", lessons.map(({ start, end }) => box(left(start), Math.max(left(end), left(start) + 0.5), 96, 100)).join(""), "Taught"];
export const taughtAt = (lessons, at) =>
  lessons.filter(({ start, end }) => start <= at && at <= end).map(({ label }) => `Taught: ${label}`);

export const range = () => ({ span: Number(place().span) || DAY, end: Number(place().end) || 0 });

/** "Live" is lit only while the chart follows a gateway that answers. */
export function showRangeButtons(element, shownEnd, isCurrent) {
  const { span, end } = range();
  const button = (text, changes, more) => h("button", { onclick: () => go(changes()), ...more }, text);
  show(element, [span, end, isCurrent], () => [
    h(".segments", SPANS.map(([text, ms]) => button(text, () => ({ span: ms }), { "aria-pressed": String(ms === span) }))),
    h(".segments",
      button("‹", () => ({ end: Math.round(shownEnd() - span / 2) }), { "aria-label": "Earlier" }),
      button("›", () => ({ end: Math.round(shownEnd() + span / 2) }), { "aria-label": "Later", disabled: !end }),
      button("Live", () => ({ end: 0 }), { "aria-pressed": String(!end && isCurrent) })),
  ]);
}

/**
 * `draw` takes a function that gives a figure for a width in pixels. Beside what `plot` needs, a figure has
 * `tell(x)`, which gives [x, ...lines] for the pointer, or nothing. One that is `fixed` cannot be dragged over.
 * `onDrag([start, end])` may give a promise; the chart stands still until it settles.
 */
export function timeChart(onDrag) {
  const parts = Object.fromEntries(["legend", "yticks", "xticks", "picture", "notes"].map((name) => [name, h(`.${name}`)]));
  const picked = h(".picked", { hidden: true }), cursor = h(".cursor", { hidden: true }), tip = h(".tip", { hidden: true });
  const area = h(".area", { onpointerdown, onpointermove: point, onpointerup, onpointercancel: release, onpointerleave },
    parts.picture, parts.notes, picked, cursor, tip);
  const element = h(".chart", parts.legend, parts.yticks, area, parts.xticks);
  let figureFor, figure, pointer, pressed, asking = false;

  function shareOf({ clientX }) {
    const { left, width } = area.getBoundingClientRect();
    return Math.min(1, Math.max(0, (clientX - left) / width));
  }
  const valueAt = (share, [from, to] = figure.x.range) => from + share * (to - from);
  const draggedTo = (event) => pressed && Math.abs(event.clientX - pressed.clientX) >= LEAST_DRAG_PIXELS
    && [shareOf(pressed), shareOf(event)].sort((a, b) => a - b);

  function onpointerdown(event) {
    if (figure && !figure.fixed && !asking && event.isPrimary && event.button === 0) {
      pressed = event;
      area.setPointerCapture(event.pointerId);
    }
    point(event);
  }

  function point(event) {
    if (!figure || asking) return;
    pointer = event;
    const shares = event && draggedTo(event), [at, ...lines] = (event && figure.tell(valueAt(shareOf(event)))) ?? [];
    picked.hidden = !shares;
    if (shares) picked.style.inset = `0 ${100 - 100 * shares[1]}% 0 ${100 * shares[0]}%`;
    cursor.hidden = tip.hidden = !lines.length;
    if (tip.hidden) return;
    const left = Math.max(0, along(figure.x)(at));
    cursor.style.left = `${left}%`;
    tip.style.inset = left > 50 ? `4px ${102 - left}% auto auto` : `4px auto auto ${left + 2}%`;
    tip.replaceChildren(...lines.map((line) => h("", line)));
  }

  function onpointerleave({ pointerType }) {
    if (pointerType !== "touch") point(null); // a finger leaves as it lifts, before the tip can be read
  }

  async function onpointerup(event) {
    const shares = draggedTo(event);
    pressed = null;
    if (!shares) return redraw();
    asking = cursor.hidden = tip.hidden = true;
    await onDrag(shares.map((share) => valueAt(share)));
    asking = false;
    release();
  }

  function release() {
    pressed = pointer = null;
    redraw();
  }

  function redraw() {
    if (pressed || asking || !figureFor || !element.clientWidth) return;
    figure = figureFor(element.clientWidth - 60);
    const { x, y, marks, height = 0 } = figure, drawn = plot(figure);
    area.dataset.range = x.range;
    area.style.minHeight = `${height}px`;
    area.classList.toggle("fixed", Boolean(figure.fixed));
    for (const [name, part] of Object.entries(parts)) show(part, [x, y, marks, figure.notes], () => drawn[name]);
    point(pointer);
  }

  new ResizeObserver(() => requestAnimationFrame(redraw)).observe(element);
  return { element, draw: (given) => ((figureFor = given), redraw()) };
}
