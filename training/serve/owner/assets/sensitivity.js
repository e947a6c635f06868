// The site's budget of false alarms.
import { h } from "../assets/dom.js";
import { card, field, hint, select } from "./forms.js";

const BUDGETS = [[0.25, "Quiet: one false alarm a month"], [1, "Normal: one a week"], [3, "Keen: three a week"], [7, "Very keen: one a day"]];

export function sensitivitySettings(edits) {
  const { false_alarms_per_week: saved, tasks, hindrance } = edits.settings;
  const own = BUDGETS.some(([budget]) => budget === saved) ? [] : [[saved, `As in site.toml: ${saved} a week`]];
  const choice = select([...BUDGETS, ...own], edits.budget ?? saved, { onchange: () => edits.set("budget", Number(choice.value), saved) });
  return card("Sensitivity",
    h(".pair", field("False alarms that you would put up with", choice)),
    hint("The more you allow, the smaller the trouble that is noticed. Limits and rules are not affected.",
      !tasks.length && !hindrance && " It takes effect once the first models are trained."));
}
