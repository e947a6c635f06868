// The devices that the gateway has noticed and that no sensor is read from yet.
import { h, toast } from "../assets/dom.js";
import { ask, button, card, counted, form, hint, post, trouble } from "./forms.js";

export async function deviceSettings({ gateway }, reload) {
  const decide = (device, accepted, replaces = null) => async () => {
    const lines = await post("devices", { gateway, topic: device.topic, accepted, replaces });
    toast(accepted ? `${lines.join(". ")}.` : `Declined ${device.topic}.`);
    await reload();
  };
  const row = (device) => {
    const isGuess = device.replaces && !device.is_renamed;
    const origin = device.replaces && (isGuess ? `; it reads like ${device.replaces}, which is silent` : `; it was ${device.replaces}`);
    return h(".row.spread.line",
      h("span.grows", h("span.name", device.topic), h("span.muted.small.about", counted(device.messages, "message"), origin)),
      h(".row",
        isGuess ? [button("It replaces that", decide(device, true, true)), button("It is new", decide(device, true, false))] : button("Accept", decide(device, true)),
        button("Decline", decide(device, false))));
  };
  const listed = (devices) => (devices.length
    ? [hint("An accepted device is written into site.toml, and watched once you deploy."), form(h(".rows", devices.map(row)))]
    : hint("None is waiting. The gateway looks for them every 3 hours."));
  return gateway && card("New devices", await ask("devices", gateway).then(listed, trouble));
}
