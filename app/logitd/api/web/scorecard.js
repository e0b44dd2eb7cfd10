// The Scorecard tab, where a feature's bins can be changed and the model trained again.

import { get } from "./api.js";
import { scorecardCards } from "./bins.js";
import { downloadButton } from "./buttons.js";
import { columnSetting, control, schemas } from "./controls.js";
import { field, h, slot } from "./dom.js";
import { link, score } from "./format.js";
import { trainAgain, whatTrainingAgainDoes } from "./retry.js";

const LEVEL_TRENDS = ["", "free"]; // levels have no order to rise or fall in

let lastEdit = null; // the summary and the feature that a training was last started from

export async function scorecardTab(summary) {
  const { model, name, version } = summary;
  const [scorecard, { column }] = await Promise.all([get(`models/${model}/scorecard`), schemas()]);
  const edits = new Map(); // by feature. Any form's button sends them all, so that none is lost.
  const problems = slot();
  const download = downloadButton("Download CSV", () => `models/${model}/scorecard?format=csv`, `${name}-${version}-scorecard.csv`, problems);
  const hint = `Change a feature's cuts or trend below, and train again. ${whatTrainingAgainDoes(summary)}`;
  return scorecardCards(summary, scorecard, { actions: [h("div.row", download, h("span.muted.small", hint)), problems], controls: (feature) => binForm(summary, feature, column, edits) });
}

/** Of a feature that was left out, only the name is known. */
function binForm(summary, { name, kind, cuts, special }, schema, edits) {
  const own = summary.params.columns?.[name] ?? {};
  function setting(key, label, value, attributes) {
    const oninput = ({ target }) => edits.set(name, { ...edits.get(name), [key]: target.value.trim() ? columnSetting(schema, key, target.value) : null });
    const [input] = [control(schema[key], { oninput, ...attributes })].flat();
    if (kind === "categorical") for (const option of [...input.options]) if (!LEVEL_TRENDS.includes(option.value)) option.remove();
    input.value = [value ?? []].flat().join(", ");
    return field(label, input);
  }
  const place = { button: h("button", "Train again"), progress: slot(), problems: slot() };
  function onsubmit(event) {
    event.preventDefault();
    if (trainAgain(summary, { columns: Object.fromEntries(edits) }, place)) lastEdit = { before: summary, name };
  }
  return h(
    "form.stack.tight",
    { "aria-label": `Settings of ${name}`, onsubmit },
    h(
      "div.grid.choices",
      kind !== "categorical" && h("div.double", setting("cuts", "Cuts", cuts ?? own.cuts, { placeholder: "Chosen from the rows" })),
      setting("trend", "Trend", own.trend === "auto" ? null : own.trend),
      kind !== "categorical" && setting("special", "Special values", special ?? own.special, { placeholder: "None" }),
      place.button,
    ),
    place.progress,
    place.problems,
    outcome(summary, name),
  );
}

/** After a training, the page returns to the feature that was changed, and says there what came of it. */
function outcome(summary, name) {
  const before = lastEdit?.name === name && lastEdit.before;
  if (before?.name !== summary.name || summary.version <= before.version) return null;
  lastEdit = null;
  const why = summary.warnings.find(({ code }) => code === "not_activated")?.message ?? "It is not live.";
  const serving = summary.live ? "It is live." : [why, " ", h("a", { href: link(summary.model, "versions") }, "Compare and promote")];
  const status = h("p", { role: "status" }, `Version ${summary.version} has an AUC of ${score(summary.metrics.auc)}, against ${score(before.metrics.auc)} for version ${before.version}. `, serving);
  requestAnimationFrame(() => status.scrollIntoView({ block: "center" }));
  return status;
}
