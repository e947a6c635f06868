// What the gateway has been taught, and what each example was about.
import { get, link } from "./api.js";
import { empty, h, show, table } from "./dom.js";
import { HOUR, interval } from "./format.js";
import { undoButton } from "./teach.js";

const NAMED = 4;

export function examplesTab() {
  const element = h("section.card.stack.tight");
  async function ask(gateway) {
    if (gateway.closed) return;
    const lessons = (await get(gateway, "examples")).reverse();
    const rows = lessons.map((lesson) => [
      [
        h("p", h("strong", lesson.label), " · ", about(gateway, lesson)),
        lesson.message && h("p.small", `From the alert: ${lesson.message}`),
        h("p.muted.small", interval(lesson.start, lesson.end, gateway.timezone)),
        lesson.problem && h("p.notice.warning.small", `Kept, but not in use: ${lesson.problem}`),
      ],
      undoButton(gateway, lesson),
    ]);
    show(element, lessons, () => [
      h("h2", "Taught examples"),
      rows.length ? table([["Newest first"], ["", "number"]], rows)
        : empty("Nothing has been taught yet. Drag over a chart to name a fault or an activity."),
    ]);
  }
  return { element, ask };
}

/** Each link opens the chart or the timeline on the example. */
function about({ id }, { task, sensors, start, end }) {
  const margin = Math.max(HOUR, end - start);
  const to = (text, where) => h("a", { href: link({ gateway: id, ...where, span: end - start + 2 * margin, end: end + margin }) }, text);
  if (task === "activity") return to("an activity", { tab: "Activity" });
  if (!sensors.length) return to("what all sensors did together", {});
  const more = sensors.length > NAMED && ` and ${sensors.length - NAMED} more`;
  return [sensors.slice(0, NAMED).map((sensor, n) => [n > 0 && ", ", to(sensor, { sensor })]), more];
}
