// The broker's address and login, for set-up and for Settings.
import { h, pill } from "../assets/dom.js";
import { ask, card, field, form, hint, input, more, post, secret } from "./forms.js";

export async function brokerStep({ next }) {
  const broker = await ask("broker");
  return card("Where do your sensors publish?",
    h("p", "Kithwatch reads them from your MQTT broker. With Home Assistant, that is usually the Mosquitto app."),
    broker?.is_fixed ? form(brokerFacts(broker), "Continue", next) : brokerForm(broker, "Connect", next));
}

export async function brokerSettings(redraw) {
  const broker = await ask("broker");
  return card("Broker", broker && brokerFacts(broker), !broker?.is_fixed && more("Change it",
    hint("A gateway on another machine keeps its own settings for the broker."), brokerForm(broker, "Connect", redraw)));
}

const brokerFacts = (broker) => [
  h("p.row", h("code", broker.url), broker.connected ? pill("connected", "good") : pill("not connected", "critical")),
  broker.is_fixed && hint("It was given when kith serve was started."),
];

function brokerForm(broker, submit, then) {
  const url = input(broker?.url, { required: true, placeholder: "mqtt://homeassistant.local:1883", inputmode: "url" });
  const username = input(broker?.username), password = secret({ placeholder: broker?.username && "unchanged" });
  const ca = h("input", { type: "file" });
  return form([
    field("Address", url, "Start it with mqtts:// for TLS, or with ws:// or wss:// for WebSockets."),
    h(".pair", field("User name", username), field("Password", password)),
    more("My broker has its own certificate", field("Certificate of its CA", ca, "A PEM file, such as ca.crt.")),
  ], submit, async () => {
    await post("broker", { url: url.value, username: username.value, password: password.value, ca: (await ca.files[0]?.text()) ?? "" });
    await then();
  });
}
