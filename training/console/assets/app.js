// Picks the page that the address names, and keeps it fresh while it is visible.
import { call, place } from "./api.js";
import { h, show } from "./dom.js";
import { fleetPage } from "./fleet.js";
import { ago, STALE_AFTER_MS } from "./format.js";
import { gatewayPage } from "./gateway.js";
import { showMutes } from "./mutes.js";

const REFRESH_MS = 1000, GIVE_UP_MS = 30_000;
const STOPPED = "The console has stopped, so this page is out of date. It carries on when the console is back.";
const byId = (id) => document.getElementById(id);
let page, pageKey, answer, answeredAt, failure = "", asked = 0, answered = 0;

async function ask(urgent) {
  const number = ++asked, query = new URLSearchParams({ gateway: place().gateway ?? "" });
  try {
    const reply = await call(`fleet?${query}`, { signal: AbortSignal.timeout(GIVE_UP_MS) });
    if (number < answered) return;
    answered = number;
    answer = reply;
    answeredAt = Date.now();
    failure = "";
  } catch (error) {
    failure = error.status ? error.message : STOPPED;
  }
  render(urgent);
}

/** Also called with no new answer, so that the page ages while the console hangs or the phone sleeps. */
function render(urgent = false) {
  if (!answer) return tell(failure);
  const isOld = Boolean(failure) || Date.now() - answeredAt > STALE_AFTER_MS;
  const gateways = answer.gateways.map((gateway) => {
    const state = isOld ? "unknown" : gateway.state;
    return { ...gateway, state, reachable: state === "online" };
  });
  const fleet = { ...answer, gateways, connected: answer.connected && !isOld };
  const { gateway = "", tab = "" } = place(), shown = gateways.filter((each) => !gateway || each.id === gateway);
  tell(failure || (isOld ? `The console last answered ${ago((Date.now() - answeredAt) / 1000)}.` : whatIsAway(fleet, shown)));
  showMutes(byId("mutes"), shown, gateways.length > 1);
  byId("broker").textContent = fleet.broker && `Broker ${fleet.broker}`;
  offerOwnersPage(fleet);
  const problems = fleet.serve?.problems ?? [];
  show(byId("problems"), problems, () => problems.map((problem) => h("p.notice.warning", problem)));
  document.title = title(fleet);
  if (pageKey !== `${gateway}/${tab}`) {
    pageKey = `${gateway}/${tab}`;
    page = gateway ? gatewayPage(gateway, tab) : fleetPage();
    byId("page").replaceChildren(...page.elements);
  }
  page.refresh(fleet, urgent);
}

/** Only `kith serve` has one. With no gateway to show, a site that is not set up goes straight there. */
function offerOwnersPage({ owners_page: name, gateways, connected, broker }) {
  if (name === "set-up" && !gateways.length && (connected || !broker)) location.replace("owner");
  show(byId("menu"), name ?? "", () => name && h("a", { href: "owner" }, name === "set-up" ? "Set up" : "Settings"));
}

function whatIsAway({ connected, broker }, gateways) {
  if (!broker) return "";
  if (!connected) return `The broker ${broker} is away, so this page is out of date. Reconnecting…`;
  const away = gateways.filter((gateway) => !gateway.reachable);
  if (away.length > 1) return `${away.length} gateways are away. What is shown of them is out of date.`;
  const state = away[0]?.state === "unknown" ? "not back on the broker" : away[0]?.state;
  return away.length ? `The gateway ${away[0].id} is ${state}. What is shown of it is out of date.` : "";
}

function title({ gateways, connected, broker }) {
  const unseen = gateways.flatMap((gateway) => gateway.alerts).filter((alert) => !alert.acknowledged && !alert.settled).length;
  const isUnknown = (broker && !connected) || gateways.some((gateway) => !gateway.reachable);
  return `${unseen ? `(${unseen}) ` : isUnknown ? "(?) " : ""}Kithwatch`;
}

function tell(text) {
  if (byId("away").textContent !== text) byId("away").textContent = text;
  byId("away").hidden = !text;
}

for (const event of ["hashchange", "stale"]) addEventListener(event, () => ask(true));
addEventListener("visibilitychange", () => !document.hidden && (render(), ask(true)));
setInterval(() => !document.hidden && Date.now() - answeredAt > STALE_AFTER_MS && render(), REFRESH_MS);
for (;;) {
  if (!document.hidden || !page) await ask(false);
  await new Promise((resume) => setTimeout(resume, REFRESH_MS));
}
