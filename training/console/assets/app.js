// Picks the page that the address names, and keeps it fresh while it is visible.
import { call, place } from "./api.js";
import { fleetPage } from "./fleet.js";
import { gatewayPage } from "./gateway.js";

const REFRESH_MS = 1000;
const [away, broker, container] = ["away", "broker", "page"].map((id) => document.getElementById(id));
let page, pageKey;

async function refresh(urgent) {
  let fleet;
  try {
    fleet = await call("fleet");
  } catch (error) {
    const stopped = "The console has stopped, so this page is out of date. It carries on when the console is back.";
    return tell(error instanceof TypeError ? stopped : error.message);
  }
  tell(fleet.connected ? "" : `The broker ${fleet.broker} is away, so this page is out of date. Reconnecting…`);
  broker.textContent = `Broker ${fleet.broker}`;
  for (const gateway of fleet.gateways) {
    gateway.reachable = gateway.state === "online";
  }
  const unseen = fleet.gateways.flatMap((gateway) => gateway.alerts).filter((alert) => !alert.acknowledged).length;
  document.title = unseen ? `(${unseen}) Kithwatch` : "Kithwatch";
  const { gateway = "", tab = "" } = place();
  if (pageKey !== `${gateway}/${tab}`) {
    pageKey = `${gateway}/${tab}`;
    page = gateway ? gatewayPage(gateway, tab) : fleetPage();
    container.replaceChildren(...page.elements);
  }
  page.refresh(fleet, urgent);
}

function tell(text) {
  if (away.textContent !== text) away.textContent = text;
  away.hidden = !text;
}

for (const event of ["hashchange", "stale", "visibilitychange"]) addEventListener(event, () => refresh(true));
for (;;) {
  if (!document.hidden || !page) await refresh(false);
  await new Promise((resume) => setTimeout(resume, REFRESH_MS));
}
