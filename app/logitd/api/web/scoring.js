// Scoring a whole file.

import { card, field, h, notices, save, select } from "./dom.js";
import { plural } from "./format.js";
import { oncePerModel, uploads } from "./uploads.js";

const REASONS = [["", "None"], ...["1", "2", "3", "4"].map((n) => [n, n])];
const ODD_VALUES = [["", "Warn"], ["true", "Refuse the file"]];
const INTERVALS = [["", "None"], ["true", "95%"]];
const FORMATS = [["", "CSV"], ["jsonl", "JSON lines"]];

const viewOf = oncePerModel((current) => {
  const [reasons, strict, format, interval] = [REASONS, ODD_VALUES, FORMATS, INTERVALS].map((options) => select(options, ""));
  const threshold = h("input", { inputmode: "decimal", placeholder: "The model's own" });
  const always = [["reasons", "Reasons per row", reasons], ["strict", "Unexpected values", strict], ["format", "Save as", format]];
  const offered = () => (current().positive === null ? always : [["threshold", "Threshold", threshold], ["interval", "Intervals", interval], ...always]);
  const fields = () => [["model", current().model], ...offered().map(([name, , { value }]) => [name, value])];
  return { offered, ...uploads("score", "File to score", fields, saved) };
});

export function scoringCard(summary) {
  const { offered, element, results } = viewOf(summary);
  const choices = h("div.grid.choices", offered().map(([, label, control]) => field(label, control)));
  return card("A whole file", "You get the same rows back, with predictions and probabilities added.", choices, element, results);
}

function saved(reply, file, { format = "csv" }) {
  const name = `${file.name.replace(/(\.\w+)?(\.gz)?$/, "")}-scored.${format}`;
  const header = (key) => JSON.parse(reply.getResponseHeader(`Logitd-${key}`));
  const escaped = header("Escaped-Cells") ? ` ${plural(header("Escaped-Cells"), "cell")} got an apostrophe, so that no spreadsheet runs a formula.` : "";
  const download = () => save(reply.response, name);
  download();
  return [h("div.row", h("p", { role: "status" }, `Saved ${plural(header("Rows"), "row")} as ${name}.${escaped}`), h("button.compact", { onclick: download }, "Save again")), notices(header("Warnings"))];
}
