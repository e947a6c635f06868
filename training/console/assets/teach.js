// Teaching an interval, and undoing it.
import { action, go, send } from "./api.js";
import { dialog, h, toast } from "./dom.js";
import { interval, localIso, MINUTE } from "./format.js";

export async function teach(gateway, request) {
  const lesson = await send(gateway, "teach", request);
  const when = interval(Date.parse(lesson.start), Date.parse(lesson.end), gateway.timezone);
  toast(`Taught ${lesson.label}${lesson.sensor && ` on ${lesson.sensor}`}, ${when}.`, undoButton(gateway, lesson));
}

export function undoButton(gateway, lesson) {
  const undo = async () => {
    await send(gateway, "undo", { example: lesson.id });
    toast(`The example of ${lesson.label} is forgotten.`);
  };
  return action("Undo", undo, !gateway.reachable);
}

export const zoomTo = ([start, end]) => go({ span: Math.max(MINUTE, Math.round(end - start)), end: Math.round(end) });

/** With a `sensor` it teaches a fault, and otherwise an activity. Resolves when the dialog has closed. */
export function askToTeach(gateway, sensor, labels, range) {
  const zone = gateway.timezone, refusal = h("p.notice.critical", { role: "alert" });
  const label = h("input", { required: true, maxlength: 100, autocomplete: "off", placeholder: "Pick one, or type a new name" });
  const times = range.map((ms) => h("input", { type: "datetime-local", step: 1, required: true, value: localIso(ms, zone) }));
  const submit = h("button.primary", "Teach");
  const question = h(".notice.warning.stack.tight", { hidden: true },
    h("p", "“Normal” is no activity. It tells the gateway that nothing in this time was unusual, on any sensor. Is that what you mean?"),
    h(".row", action("Yes, all of it was normal", carryOut), action("No", () => ((question.hidden = true), label.select()))));
  label.addEventListener("input", () => (question.hidden = true));

  function onsubmit(event) {
    event.preventDefault();
    if (!sensor && label.value.trim().toLowerCase() === "normal") question.hidden = false;
    else carryOut();
  }

  async function carryOut() {
    // An untouched time goes as an instant, as the hour in which clocks go back has two readings.
    const [start, end] = times.map((input, n) => {
      const typed = input.value.padEnd(19, ":00").slice(0, 19);
      return typed === input.defaultValue ? new Date(range[n]).toISOString() : typed;
    });
    submit.disabled = true;
    try {
      await teach(gateway, { label: label.value, sensor, start, end });
      box.close();
    } catch (error) {
      refusal.textContent = `Not taught: ${error.message}`;
    }
    submit.disabled = false;
  }

  const choices = labels.filter((each) => each !== "unknown").map((each) => action(each, () => { label.value = each; }));
  const zoom = h("button.aside", { type: "button", onclick: () => (box.close(), box.closed.then(() => zoomTo(range))) }, "Zoom in");
  const box = dialog(sensor ? `What was wrong with ${sensor}?` : "What was going on?", h("form.stack", { onsubmit },
    h(".stack.tight", h("label", sensor ? "Fault" : "Activity", label), h(".row.choices", choices)),
    h(".stack.tight", h("label", "From", times[0]), h("label", "To", times[1])),
    question,
    refusal,
    h(".row.buttons", zoom, action("Cancel", () => box.close()), submit)));
  return box.closed;
}
