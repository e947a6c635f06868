// Where alerts are sent, for set-up and for Settings. A URL is never shown again once it has been added.
import { h, toast } from "../assets/dom.js";
import { ask, button, card, field, form, hint, input, more, post, secret, select } from "./forms.js";

const SEVERITIES = { warning: "Warnings and critical alerts", critical: "Critical alerts only", info: "Everything" };
const EXAMPLES = [
  ["ntfy", "ntfys://ntfy.sh/A_TOPIC_NOBODY_CAN_GUESS"],
  ["Telegram", "tgram://BOT_TOKEN/CHAT_ID"],
  ["Email", "mailtos://USER:PASSWORD@example.com"],
  ["Teams", "workflows://HOST:443/WORKFLOW/SIGNATURE"],
  ["Webhook", "jsons://example.com/PATH"],
];

export async function notificationsStep({ next, redraw }) {
  const { destinations } = await ask("notifications"), hasOne = destinations.length > 0;
  return card("How should alerts reach you?",
    h("p", "You are also told when the gateway or the broker has been away for 3 minutes."),
    hasOne ? [listed(destinations, redraw), more("Add another", adding(redraw)), form([], "Continue", next)]
      : adding(redraw, button("Continue with no notifications", next)));
}

export async function notificationSettings(redraw) {
  const { destinations, quiet_hours: quiet, digest_at: digest } = await ask("notifications");
  const [from, until, digestAt] = [quiet?.[0], quiet?.[1], digest].map((time) => input(time && time.padStart(5, "0"), { type: "time" }));
  const save = async () => {
    if (Boolean(from.value) !== Boolean(until.value)) throw new Error("quiet hours need a start and an end");
    await post("notifications/timing", { quiet_hours: from.value ? [from.value, until.value] : null, digest_at: digestAt.value || null });
    toast("Saved.");
  };
  return [
    card("Where alerts go", destinations.length ? [listed(destinations, redraw), more("Add another", adding(redraw))]
      : [h("p.notice.warning", "Nobody is notified."), adding(redraw)]),
    card("When", form([
      h(".pair", field("Quiet from", from), field("Quiet until", until)),
      hint("In quiet hours only critical alerts are sent. The others wait."),
      h(".pair", field("A daily summary at", digestAt, "Leave it empty for none.")),
    ], "Save", save)),
  ];
}

function listed(destinations, redraw) {
  const row = ({ id, name, severity, is_fixed: isFixed, problem }) => h(".row.spread.line",
    h("span", h("span.name", name), h("span.muted.small.about", SEVERITIES[severity], isFixed && "; given when kith serve was started")),
    h(".row",
      button("Send a test", () => post("notifications/test", { name: id }).then(() => toast(`${name} took the test.`))),
      !isFixed && button("Remove", () => post("notifications/remove", { name: id }).then(redraw))),
    problem && h("p.doubt.small", problem));
  return form(h(".rows", destinations.map(row)));
}

function adding(redraw, ...otherButtons) {
  const url = secret({ required: true }), severity = select(SEVERITIES, "warning");
  const add = async () => {
    await post("notifications/add", { url: url.value, severity: severity.value });
    toast("The test was sent. Check that it has reached you.");
    await redraw();
  };
  return form([
    h(".pair", field("Notification URL", url, "It is a secret, and will not be shown again."), field("Send", severity)),
    h("dl.facts", EXAMPLES.map(([service, example]) => [h("dt", service), h("dd", h("code", example))])),
    hint("Any other URL of the Apprise library works too."),
  ], "Send a test and add", add, otherButtons);
}
