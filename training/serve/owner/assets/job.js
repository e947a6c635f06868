// Shows the server's job while it runs. The job goes on if the page is closed.
import { h } from "../assets/dom.js";
import { lasting } from "../assets/format.js";
import { ask, fill, pause, post } from "./forms.js";

const POLL_MS = 400;
const WORDS = {
  listening: "Listening", reading: "Reading", training: "Training", flashing: "Making the files",
  previewing: "Trying the changes", deploying: "Deploying",
};

export const jobPanel = () => h(".job.stack.tight");

/** Gives the job's result. Throws its problem if it failed. */
export const runJob = async (panel, kind, body) => follow(panel, await post(kind, body));

export async function follow(panel, job) {
  const words = h("span", { role: "status" }), time = h("span.muted.small.unbroken"), bar = h("progress", { max: 1 });
  const log = h("pre"), details = h("details", h("summary", "What it says"), log);
  const isListening = job.kind === "listening";
  const stop = h("button", { type: "button", onclick: () => post(isListening ? "job/finish" : "job/cancel") },
    isListening ? "That is enough" : "Cancel");
  fill(panel, h(".row.spread", h(".row", words, time), job.kind !== "deploying" && stop), bar, details);
  panel.scrollIntoView({ block: "nearest" });
  for (; job.state === "running"; job = await newsOf(job)) {
    const what = isListening ? job.detail : job.title;
    words.textContent = job.isUnheard ? "Waiting for kith serve to answer" : `${WORDS[job.kind]}${what && `: ${what}`}`;
    time.textContent = lasting(1000 * job.seconds);
    stop.disabled = isListening && job.share === null;
    if (job.share === null || job.share >= 1) bar.removeAttribute("value");
    else bar.value = job.share;
    if (log.textContent !== job.log) log.textContent = job.log;
    details.hidden = !job.log;
  }
  log.textContent = job.log ?? "";
  details.hidden = false;
  fill(panel, job.state === "failed" && job.log && details);
  if (job.state === "done") return job.result;
  throw new Error(job.state === "failed" ? job.problem : "It was stopped before its end");
}

async function newsOf(job) {
  await pause(POLL_MS);
  const news = await ask("job").catch(() => ({ ...job, isUnheard: true }));
  return news?.id === job.id ? news : { state: "cancelled" };
}
