// Shows set-up until it has finished, and Settings from then on.
import { h } from "../assets/dom.js";
import { ask, trouble } from "./forms.js";
import { setUpPage } from "./set_up.js";
import { settingsPage } from "./settings.js";

const page = document.getElementById("page");
try {
  const isSetUp = (await ask("reached")) === "finished";
  document.title = `${isSetUp ? "Settings" : "Set-up"} · Kithwatch`;
  if (isSetUp) document.getElementById("menu").append(h("a", { href: "./" }, "Console"));
  await (isSetUp ? settingsPage : setUpPage)(page);
} catch (error) {
  page.replaceChildren(trouble(error));
}
