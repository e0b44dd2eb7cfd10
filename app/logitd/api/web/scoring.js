// Scoring a whole file.

import { card, field, h, notices, save, select } from "./dom.js";
import { plural } from "./format.js";
import { oncePerModel, uploads } from "./uploads.js";

const REASONS = [["", "None"], ...["1", "2", "3", "4"].map((n) => [n, n])];
const ODD_VALUES = [["", "Warn"], ["true", "Refuse the file"]];

const viewOf = oncePerModel((current) => {
  const [reasons, strict] = [select(REASONS, ""), select(ODD_VALUES, "")];
  const threshold = h("input", { inputmode: "decimal", placeholder: "The model's own" });
  const fields = () => [["model", current().model], ["reasons", reasons.value], ["strict", strict.value], ["threshold", current().positive !== null && threshold.value]];
  return { reasons, strict, threshold, ...uploads("score", "File to score", fields, saved) };
});

export function scoringCard(summary) {
  const { reasons, strict, threshold, element, results } = viewOf(summary);
  const choices = h("div.grid.choices", field("Reasons per row", reasons), field("Unexpected values", strict), summary.positive !== null && field("Threshold", threshold));
  return card("A whole file", "You get the same rows back, with predictions and probabilities added.", choices, element, results);
}

function saved(reply, file) {
  const name = `${file.name.replace(/(\.\w+)?(\.gz)?$/, "")}-scored.csv`;
  const header = (key) => JSON.parse(reply.getResponseHeader(`Logitd-${key}`));
  const escaped = header("Escaped-Cells") ? ` ${plural(header("Escaped-Cells"), "cell")} got an apostrophe, so that no spreadsheet runs a formula.` : "";
  const download = () => save(reply.response, name);
  download();
  return [h("div.row", h("p", { role: "status" }, `Saved ${plural(header("Rows"), "row")} as ${name}.${escaped}`), h("button.compact", { onclick: download }, "Save again")), notices(header("Warnings"))];
}
