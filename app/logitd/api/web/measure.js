// The Measure tab: a version on a labelled file, with the file's drift and a test against another version.

import { card, field, fill, h, notices, select } from "./dom.js";
import { driftReport } from "./drift.js";
import { pValue, score, signed } from "./format.js";
import { figuresCard, quality } from "./quality.js";
import { facts } from "./tables.js";
import { oncePerModel, uploads } from "./uploads.js";

const viewOf = oncePerModel((current) => {
  const against = h("select");
  const fields = () => [["model", current().model], ["against", against.value]];
  return { against, ...uploads("metrics", "File to measure on", fields, async ({ response }) => measured(current(), JSON.parse(await response.text()))) };
});

export async function measureTab(summary, versions, models) {
  const { against, element, results } = viewOf(summary);
  // The paired test is of two classes' AUC.
  const rivals = [...versions, ...models.filter(({ name, live }) => live && name !== summary.name)];
  const others = rivals.filter(({ model, target, classes }) => model !== summary.model && target === summary.target && [classes, summary.classes].every(({ length }) => length === 2));
  const options = others.map(({ model, live }) => [model, `${model}${live ? " (live)" : ""}`]);
  fill(against, [...select([["", "Nothing"], ...options], against.value).children]);
  const hint = `Choose a file with the features and the column ${summary.target}. Its rows do not count toward the Drift tab.`;
  return [card("Measure on a labelled file", hint, others.length > 0 && h("div.grid.choices", field("Compare with", against)), element), results];
}

const measured = (summary, metrics) =>
  h(
    "div.stack",
    quality(summary, metrics, [notices(metrics.warnings), metrics.comparison && comparisonCard(metrics)], figuresCard("All figures", "Each at the model's own threshold.", { [summary.evaluated_on === "test" ? "Test rows" : "Training rows"]: summary.metrics, File: metrics })),
    metrics.drift && [h("h2", "Drift of the file from the training rows"), driftReport(metrics.drift, "File", "of the file")],
  );

function comparisonCard({ model, auc, comparison: other }) {
  const difference = (value) => signed(value, 4);
  const better = other.auc_difference > 0 ? model : other.model;
  const verdict = other.p_value === null ? "These rows allow no test." : other.p_value < 0.05 ? `${better} ranks these rows better.` : "These rows cannot tell the two apart.";
  return card(
    `Against ${other.model}`,
    "By DeLong's paired test, on the same rows.",
    h("p", h("b", verdict)),
    facts([
      [`AUC of ${model}`, score(auc)],
      [`AUC of ${other.model}`, score(other.auc)],
      ["Difference", `${difference(other.auc_difference)}${other.ci ? `, with a 95% interval of ${other.ci.map(difference).join(" to ")}` : ""}`],
      ["p", pValue(other.p_value)],
    ]),
  );
}
