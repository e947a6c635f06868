// One gateway: its heading, its tabs, and asking it no faster than it answers.
import { activityTab } from "./activity.js";
import { alertsTab } from "./alerts.js";
import { link, place } from "./api.js";
import { careTab } from "./care.js";
import { h, pill, show } from "./dom.js";
import { examplesTab } from "./examples.js";
import { alertTone, statePill } from "./fleet.js";
import { moment } from "./format.js";
import { sensorsTab } from "./sensors.js";

const TABS = new Map([
  ["Sensors", sensorsTab], ["Care", careTab], ["Activity", activityTab], ["Alerts", alertsTab], ["Examples", examplesTab],
]);
const TASK_OF_TAB = new Map([["Care", "care"], ["Activity", "activity"]]);
const ASK_EVERY_MS = 1900;

export function gatewayPage(id, wanted) {
  const name = TABS.has(wanted) ? wanted : "Sensors", tab = TABS.get(name)();
  const heading = h(".row"), tabs = h("nav.tabs"), notices = h(".stack.tight"), failure = h("p.notice.warning");
  let gateway, busy = false, again = false, askedAt = -Infinity;

  async function ask(urgent) {
    again ||= urgent && busy;
    if (busy || (!urgent && performance.now() - askedAt < ASK_EVERY_MS)) return;
    busy = true;
    try {
      await tab.ask(gateway);
      failure.textContent = "";
    } catch (error) {
      const away = gateway && !gateway.reachable;
      failure.textContent = away || !error.status ? "" : `This page could not be refreshed: ${error.message}`;
      if (!error.status && !(error instanceof TypeError)) reportError(error);
    }
    busy = false;
    askedAt = performance.now();
    if (again) {
      again = false;
      if (gateway) ask(true);
    }
  }

  function refresh(fleet, urgent) {
    gateway = fleet.gateways.find((each) => each.id === id);
    tab.element.hidden = !gateway?.bundle && name !== "Alerts";
    const said = gateway ? warnings(gateway, name) : [["critical", `The broker knows of no gateway ${id}.`]];
    show(notices, said, () => said.map(([tone, text]) => h(`p.notice.${tone}`, text)));
    if (!gateway) return;
    show(heading, [statePill(gateway).textContent, gateway.site, gateway.timezone, verdicts(gateway)], () => [
      h("h1", id),
      statePill(gateway),
      verdicts(gateway).map((each) => pill(...each)),
      h("span.muted.small", [gateway.site, `times in ${gateway.timezone}`].filter(Boolean).join(" · ")),
    ]);
    const names = [...TABS.keys()].filter((each) => !TASK_OF_TAB.has(each) || gateway.tasks.includes(TASK_OF_TAB.get(each)));
    const count = gateway.alerts.length, { span, end } = place();
    show(tabs, [names, count, alertTone(gateway), span, end], () => names.map((each) =>
      h("a", { href: link({ gateway: id, tab: each, span, end }), "aria-current": each === name && "page" },
        each, each === "Alerts" && count > 0 && pill(count, alertTone(gateway)))));
    tab.element.classList.toggle("stale", !gateway.reachable);
    tab.follow?.(gateway);
    if (!tab.element.hidden) ask(urgent);
  }

  return { elements: [heading, tabs, notices, failure, tab.element], refresh };
}

function verdicts({ anomaly, activity, reachable, sensors, sensors_missing }) {
  if (!reachable || sensors_missing >= sensors) return [];
  const quiet = anomaly?.reason || (anomaly?.alarm === false ? "nothing unusual" : "no verdict");
  const lasting = anomaly?.lasting?.length > 0 && "a change has not gone away";
  const trouble = anomaly?.alarm ? "something is unusual" : lasting;
  const unusual = anomaly && (trouble ? [trouble, "warning"] : [quiet]);
  return [unusual, activity && [activity.label]].filter(Boolean);
}

function warnings(gateway, tab) {
  const at = (text) => moment(Date.parse(text), gateway.timezone);
  return [
    !gateway.reachable && ["", `Its last status is from ${at(gateway.time)}.`],
    ...gateway.problems.map((problem) => ["warning", problem]),
    gateway.closed && tab !== "Care" && ["", gateway.closed],
  ].filter(Boolean);
}
