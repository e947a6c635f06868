// Making the site's keys, and taking the root key off this machine.
import { h } from "../assets/dom.js";
import { button, card, field, form, hint, post, secret } from "./forms.js";

export function newKeys({ shortest_passphrase: shortest }, redraw) {
  const passphrase = secret({ required: true, minlength: shortest }), again = secret({ required: true });
  return card("Protect your site",
    h("p", "Kithwatch makes keys, so that only you can update the gateway and read its recording."),
    form(h(".pair", field("Passphrase", passphrase, `${shortest} characters or more. Write it down: the backup of your keys needs it.`), field("The same again", again)),
      "Make the keys", async () => {
        if (passphrase.value !== again.value) throw new Error("the two passphrases differ");
        await post("keys", { passphrase: passphrase.value });
        await redraw();
      }));
}

export const rootKey = (keys, redraw) => keys.root_is_exposed && card("Back up your keys",
  h("p", "One of them, the root key, can replace the others if they ever leak. Kithwatch does not need it, and it is safest away from this machine."),
  form(hint("Keep the backup on a USB stick or in your password manager. It opens with your passphrase."), null, null,
    h("a.button", { href: "owner-files/kithwatch-keys.zip", download: "" }, "Download the backup"),
    button("I have it: remove the root key here", () => post("keys/remove-root").then(redraw))));
