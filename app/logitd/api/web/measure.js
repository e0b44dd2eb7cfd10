// The Measure tab: a version on a labelled file, with the file's drift and a test against another version.

import { card, field, fill, h, notices, select } from "./dom.js";
import { driftReport } from "./drift.js";
import { pValue, score, signed } from "./format.js";
import { quality } from "./quality.js";
import { facts } from "./tables.js";
import { oncePerModel, uploads } from "./uploads.js";

const viewOf = oncePerModel((current) => {
  const against = h("select");
  const fields = () => [["model", current().model], ["against", against.value]];
  return { against, ...uploads("metrics", "File to measure on", fields, async ({ response }) => measured(current(), JSON.parse(await response.text()))) };
});

export async function measureTab(summary, versions) {
  const { against, element, results } = viewOf(summary);
  // The paired test is of two classes' AUC.
  const others = versions.filter(({ model, problem }) => summary.positive !== null && model !== summary.model && !problem);
  const options = others.map(({ model, version, live }) => [model, `Version ${version}${live ? " (live)" : ""}`]);
  fill(against, [...select([["", "No other version"], ...options], against.value).children]);
  const hint = `Choose a file with the features and the column ${summary.target}. Its rows do not count toward the Drift tab.`;
  return [card("Measure on a labelled file", hint, others.length > 0 && h("div.grid.choices", field("Compare with", against)), element), results];
}

const measured = (summary, metrics) =>
  h(
    "div.stack",
    quality(summary, metrics, [notices(metrics.warnings), metrics.comparison && comparisonCard(metrics)]),
    metrics.drift && [h("h2", "The file against the training rows"), driftReport(metrics.drift, "File", "of the file")],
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
