// The Features tab: the charts of what a model learned, and its coefficients.

import { get } from "./api.js";
import { copyButton } from "./buttons.js";
import { asCsv } from "./csv.js";
import { attempt, card, fill, h, save, slot } from "./dom.js";
import { isLibsvm, outputsOf } from "./kinds.js";
import { effectCards } from "./learned.js";
import { caveat, oddsCards } from "./odds.js";

const MOST_ENTRIES = 500; // terms of a LIBSVM model that load unasked

export async function featuresTab(summary) {
  const why = whyOnRequest(summary);
  const ask = (view) => get(`models/${summary.model}/${view}`);
  const [effects, coefficients] = await Promise.all([ask("effects"), !why && ask("coefficients")]);
  const cards = (answer) => oddsCards(summary, answer, effects.features, (table, lines) => csvButtons(`${summary.name}-${summary.version}-${table}.csv`, lines));
  return [effectCards(summary, effects), why ? onRequest(async () => cards(await ask("coefficients")), why) : cards(coefficients)];
}

/** Some models have thousands of terms. */
function whyOnRequest(summary) {
  const isLong = summary.n_features > summary.features.length || (isLibsvm(summary) && summary.features.length * outputsOf(summary).length > MOST_ENTRIES);
  return caveat(summary) ?? (isLong ? "Each index of the file is a term, so the table is long." : null);
}

function onRequest(load, hint) {
  const [place, problems] = [slot(), slot()];
  const show = async () => fill(place, await load());
  return fill(place, card("Odds ratios", hint, h("button", { onclick: () => attempt(problems, show) }, "Show the terms"), problems));
}

function csvButtons(fileName, lines) {
  const download = () => save(new Blob(["\ufeff", asCsv(lines)], { type: "text/csv" }), fileName);
  return h("div.row", copyButton("Copy as CSV", () => asCsv(lines)), h("button.compact", { onclick: download }, "Download CSV"), h("span.muted.small", "Every line, per unit and unrounded."));
}
