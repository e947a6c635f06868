// The step that makes the first bundle.
import { h, pill } from "../assets/dom.js";
import { ask, button, card, counted, form, hint, sentence } from "./forms.js";
import { jobPanel, runJob } from "./job.js";

const TASKS = {
  anomaly: "Notices when something unusual is happening",
  faults: "Tells when a sensor is lying",
  fill: "Estimates what a silent sensor would read",
  forecast: "Warns before a limit is crossed",
  activity: "Recognises what people are doing",
  care: "Notices when someone's day goes unlike their others",
};

export async function trainingStep({ next, redraw }) {
  const { can_train: canTrain, has_history: hasHistory, bundle } = await ask("training"), panel = jobPanel();
  const train = () => runJob(panel, "training").then(redraw);
  const noTorch = !canTrain && h("p.notice.warning",
    "This install cannot train models. Install Kithwatch with its extra ", h("code", "train"), ", or run ", h("code", "kith retrain"), " on a machine that has it.");
  if (bundle) return card(bundle.history ? "Trained" : "Ready to record", noTorch, form([summary(bundle), panel], "Continue", next, bundle.history && button("Train again", train)));
  if (hasHistory && canTrain) {
    return card("Learn what is normal",
      h("p", "Kithwatch now trains on your history. That takes some minutes, and longer for many sensors. You may close this page meanwhile."),
      form(panel, "Train", train));
  }
  return card("Start by recording", noTorch,
    h("p", "The gateway will record your sensors, and watch your limits and rules from the start.",
      canTrain && " Once there is enough of a recording, kith serve trains on it by itself."),
    form(panel, "Make the first bundle", () => runJob(panel, "training").then(next)));
}

function summary({ sensors, sensors_with_history: learned, history, tasks, failed, reasons, has_report: hasReport }) {
  const row = ([task, isTrained]) => h(".row.spread.line", h("span", TASKS[task] ?? task),
    isTrained ? pill("ready", "good") : task in failed ? pill("failed", "critical") : pill("left out"),
    !isTrained && reasons[task] && h("p.muted.small.why", sentence(reasons[task])));
  if (!history) return h("p", `The first bundle records ${counted(sensors, "sensor")}, and watches limits and rules.`);
  return [
    h("p", `It learned from ${history} of ${counted(learned, "sensor")}.`, learned < sensors && ` It has no history of the other ${sensors - learned} yet.`),
    h(".rows", Object.entries(tasks).map(row)),
    hasReport && hint(h("a", { href: "owner-files/report.html" }, "Download the report"), ", which says how well each task did."),
  ];
}
