// The last step: a gateway on this machine, or the files for one elsewhere.
import { h, show } from "../assets/dom.js";
import { ask, card, counted, field, form, hint, input, more, pause, post, secret, select } from "./forms.js";
import { jobPanel, runJob } from "./job.js";
import { newKeys, rootKey } from "./keys.js";

const POLL_MS = 1000;

export async function gatewayStep({ next, redraw }) {
  const [keys, gateway, broker] = await Promise.all(["keys", "gateway", "broker"].map((path) => ask(path)));
  if (!keys.exist) return newKeys(keys, redraw);
  const choice = choosing(gateway, broker, redraw);
  if (!gateway.id) return card("Where should the gateway run?", h("p", "The gateway is the small program that watches your sensors day and night."), choice);
  return [
    card("Your gateway", presence(gateway), !gateway.is_local && installing(gateway), more("Choose otherwise", choice)),
    rootKey(keys, redraw),
    form(hint("Next, add your limits and rules under Settings.",
      gateway.has_zip && " Finishing deletes the gateway's files from this machine, so download them first."), "Finish", next),
  ];
}

function choosing(gateway, broker, redraw) {
  const here = local(gateway, redraw), elsewhere = flashing(gateway, broker, redraw);
  const option = (shown, title, text) => h("label.option",
    h("input", { type: "radio", name: "where", checked: shown === here, onchange: () => [here, elsewhere].forEach((each) => (each.hidden = each !== shown)) }),
    h("span", h("span.name", title), h("span.muted.small.about", text)));
  elsewhere.hidden = true;
  return [
    h(".pair",
      option(here, "On this machine", "It runs while kith serve does. If this machine dies, nothing is left to tell you."),
      option(elsewhere, "On a Raspberry Pi or another machine", "You get the files to install. This machine tells you if it goes away.")),
    here, elsewhere,
  ];
}

const nameInput = (gateway) => input(gateway.id || "main", { required: true, maxlength: 64 });

function local(gateway, redraw) {
  const name = nameInput(gateway);
  return form(h(".pair", field("Name", name, "Letters, digits and - or _.")), "Start the gateway", () => post("gateway", { name: name.value.trim() }).then(redraw));
}

function flashing(gateway, broker, redraw) {
  const name = nameInput(gateway), username = input(""), password = secret(), card = input("", { placeholder: "/media/you/bootfs" }), panel = jobPanel();
  const url = input(broker.url.replace(/\/\/(localhost|127\.0\.0\.1|\[::1\])(?=[:/]|$)/, () => `//${gateway.host}`), { required: true });
  const architecture = select({ arm64: "Raspberry Pi, or other 64-bit ARM", amd64: "PC (x86-64)" }, "arm64");
  const flash = () => runJob(panel, "flashing", {
    gateway: name.value.trim(), url: url.value, username: username.value, password: password.value, architecture: architecture.value, card: card.value,
  });
  return form([
    h(".pair", field("Its name", name, "Letters, digits and - or _."), field("Its kind", architecture)),
    field("The broker, as the gateway reaches it", url),
    h(".pair", field("Its user name on the broker", username, "Give it a login of its own."), field("Its password", password)),
    field("The card's boot partition (optional)", card,
      `If a card from Raspberry Pi Imager is mounted on ${gateway.host}, the files go straight onto it. Otherwise you download them.`),
    panel,
  ], "Make the files", () => flash().then(redraw));
}

const installing = (gateway) => (gateway.has_zip
  ? [h("p", "Unpack the files on a machine with 64-bit Raspberry Pi OS or Debian, and run there: ", h("code", "sudo sh kithwatch/install.sh")),
    h(".row", h("a.button", { href: "owner-files/kithwatch-gateway.zip", download: "" }, "Download the files"), hint("They hold the gateway's login."))]
  : h("p", "Eject the card, put it into the Pi, and switch it on."));

/** Keeps itself current for as long as it is on the page. */
function presence(first) {
  const element = h("", { role: "status" });
  const draw = (gateway) => show(element, gateway, () => {
    if (gateway.problem) return h("p.notice.critical", gateway.problem);
    if (gateway.is_online) return h("p.notice.good", `The gateway “${gateway.id}” is online, and watches ${counted(gateway.sensors, "sensor")}.`);
    return h("p.notice.warning", `Nothing is watched yet: waiting for “${gateway.id}” to come online.`);
  });
  draw(first);
  (async () => {
    while ((await pause(POLL_MS), element.isConnected)) draw(await ask("gateway").catch((error) => ({ problem: error.message })));
  })();
  return element;
}
