// What the gateway has been taught.
import { get } from "./api.js";
import { empty, h, show, table } from "./dom.js";
import { interval } from "./format.js";
import { undoButton } from "./teach.js";

export function examplesTab() {
  const element = h("section.card.stack.tight");
  async function ask(gateway) {
    if (gateway.closed) return;
    const lessons = (await get(gateway, "examples")).reverse();
    const rows = lessons.map((lesson) => [
      [
        h("p", h("strong", lesson.label), ` · ${lesson.sensor || (lesson.task === "activity" ? "activity" : "the whole site")}`),
        h("p.muted.small", interval(Date.parse(lesson.start), Date.parse(lesson.end), gateway.timezone)),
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
