// Shows what the edits change and what the last weeks would have raised, and only then deploys them.
import { dialog, h, pill, toast } from "../assets/dom.js";
import { day, lasting, moment } from "../assets/format.js";
import { button, counted, fill, form, hint, post } from "./forms.js";
import { jobPanel, runJob } from "./job.js";

const FATES = { new: ["new", "warning"], gone: ["no longer", "good"], same: ["as before", ""] };
const OUTCOMES = {
  unchanged: "Saved. The gateway runs these settings already.",
  queued: "Saved. The gateway has not answered, and takes the change when it is back.",
  waiting: "Saved. The gateway waits for kith approve.",
  trial: "Saved and deployed.",
  running: "Saved and deployed.",
};

export function review(edits, reload) {
  const panel = jobPanel(), findings = h(".stack"), canDeploy = Boolean(edits.form.gateway);
  let isTrying = false;
  const finish = async (said) => {
    edits.clear();
    if (box.open) box.close();
    else await reload();
    toast(said);
  };
  const deploy = async (force) => {
    const { state, reason } = await runJob(panel, "deploying", { ...edits.form, force });
    if (state in OUTCOMES) return finish(OUTCOMES[state]);
    edits.clear();
    await reload();
    forced.hidden = force || reason.startsWith("not sent");
    throw new Error(`site.toml is saved, but the gateway ${state} the change: ${reason}`);
  };
  const save = () => post("settings", edits.form).then(() => finish("Saved in site.toml, and not deployed."));
  const forced = button("Deploy anyway", () => deploy(true));
  forced.hidden = true;
  const close = h("button", { type: "button", onclick: () => box.close() }, "Back");
  const element = form([findings, panel], canDeploy ? "Save and deploy" : "Save", canDeploy ? () => deploy(false) : save, forced, close);
  const box = dialog("Review the changes", element);
  box.classList.add("wide");
  box.closed.then(async () => {
    if (isTrying) await post("job/cancel");
    await reload();
  }).catch((error) => toast(error.message));
  if (!canDeploy) return fill(findings, h("p.notice.warning", `They can be saved in site.toml, but neither tried nor deployed: ${edits.settings.hindrance}.`));
  element.attempt(async () => {
    close.disabled = false;
    isTrying = true;
    const result = await runJob(panel, "previewing", edits.form).finally(() => (isTrying = false));
    fill(findings, changes(result), result.changes.length > 0 && replay(result));
  });
}

const changes = ({ changes: lines, needs_training: later }) => [
  lines.length ? h("ul.changes", lines.map((line) => h("li", line.replace(" -> ", " → ")))) : h("p", "The gateway runs these settings already."),
  later.length > 0 && hint(`These wait for the next training: ${later.join(", ")}.`),
];

function replay({ replayed, why_old: whyOld }) {
  const stale = whyOld && h("p.notice.warning.small", `The newest readings could not be fetched: ${whyOld}.`);
  if (!replayed) return [stale, h("p.notice", "There is no recording yet to try them on.")];
  const { source, start, end, timezone, before, after, alerts } = replayed;
  const row = (alert) => h(".line",
    h("span.muted.small.unbroken", moment(alert.opened, timezone)),
    h("span", alert.message, h("span.muted.small.about", alert.severity, ", ", alert.cleared ? `for ${lasting(alert.cleared - alert.opened)}` : "to the end")),
    pill(...FATES[alert.fate]));
  return [
    stale,
    h("", h("h3", `It would have raised ${counted(after, "alert")}, against ${before} with today's settings`),
      hint(`In ${lasting(end - start)} of ${source === "export" ? "your export" : "the gateway's recording"}, ${day(start, timezone)} to ${day(end, timezone)}.`,
        replayed.was_trained_on && " The models learned from some of this time, so they will find more that is unusual on new days.")),
    alerts.length > 0 && h(".rows.replayed", alerts.map(row)),
    alerts.length < Math.max(before, after) && hint(`The first ${alerts.length} are listed.`),
  ];
}
