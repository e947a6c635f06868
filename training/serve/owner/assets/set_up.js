// The steps from an empty folder to a watched site. A step that was reached may be gone back to.
import { go, link, place } from "../assets/api.js";
import { h } from "../assets/dom.js";
import { brokerStep } from "./broker.js";
import { ask, fill, hint, post, trouble } from "./forms.js";
import { gatewayStep } from "./gateway.js";
import { historyStep } from "./history.js";
import { follow, jobPanel } from "./job.js";
import { notificationsStep } from "./notifications.js";
import { roomsStep } from "./rooms.js";
import { trainingStep } from "./training.js";

/** Each step is given `next`, `redraw` and `isRevisited`, and gives its content. */
const STEPS = {
  broker: ["Broker", brokerStep],
  sensors: ["Sensors", roomsStep],
  history: ["History", historyStep],
  training: ["Training", trainingStep],
  notifications: ["Notifications", notificationsStep],
  gateway: ["Gateway", gatewayStep],
};
const NAMES = Object.keys(STEPS);

export async function setUpPage(page) {
  const steps = h("ol.steps"), body = h(".stack");
  page.replaceChildren(h("h1", "Set up Kithwatch"), h("nav", { "aria-label": "Steps" }, steps), body);
  let turns = 0;

  /** `failure` is shown above the step. */
  async function redraw(failure) {
    const turn = ++turns;
    try {
      const reached = NAMES.indexOf(await ask("reached")), wanted = NAMES.indexOf(place().step);
      if (reached < 0) return location.replace("./");
      const at = wanted >= 0 && wanted <= reached ? wanted : reached;
      const next = async () => {
        await post("complete", { step: NAMES[at] });
        if (at + 1 < NAMES.length) go({ step: NAMES[at + 1] });
        else location.assign("./");
      };
      fill(steps, NAMES.map((name, position) => stepLink(name, position, at, reached)));
      const job = await ask("job");
      if (job?.state === "running") return await rejoin(job, turn);
      const content = await STEPS[NAMES[at]][1]({ next, redraw: () => redraw(), isRevisited: at < reached });
      if (turn === turns) fill(body, failure && trouble(failure), content);
    } catch (error) {
      if (turn === turns) fill(body, trouble(error));
    }
  }

  async function rejoin(job, turn) {
    const panel = jobPanel();
    fill(body, h("section.card.stack", panel, hint("This goes on if you close the page.")));
    const failure = await follow(panel, job).then(() => null, (error) => error);
    if (turn === turns) await redraw(failure);
  }

  addEventListener("hashchange", () => redraw().then(() => scrollTo(0, 0)));
  await redraw();
}

function stepLink(name, position, at, reached) {
  const content = [h("span.count", position < reached && position !== at ? "✓" : position + 1), h("span.title", STEPS[name][0])];
  const attributes = { href: position <= reached && link({ step: name }), "aria-current": position === at && "step", "aria-label": STEPS[name][0] };
  return h("li", h("a", attributes, content));
}
