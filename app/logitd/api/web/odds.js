// The table of odds ratios.

import { get } from "./api.js";
import { attempt, card, fill, h, paged, scrolling, slot } from "./dom.js";
import { level, number, plural } from "./format.js";
import { hasText, isAdditive, isLibsvm, outputsOf } from "./kinds.js";

const MOST_ENTRIES = 500; // terms of a LIBSVM model that load unasked
const INFERENCE = {
  wald: "Lines are 95% Wald intervals.",
  laplace: "Lines are approximate 95% intervals, given the penalty.",
};

// A ratio per cent or per second is close to 1.
const odds = (ratio) => number(ratio, Math.abs(ratio - 1) < 0.005 ? 5 : 3);

export async function oddsCard(summary) {
  const load = () => get(`models/${summary.model}/coefficients`);
  const why = whyOnRequest(summary);
  if (why) return onRequest(summary, load, why);
  const coefficients = await load();
  const { inference, reason, errors, clusters, rows } = coefficients;
  const kind = { robust: " Standard errors are robust.", clustered: ` Standard errors are clustered, in ${plural(clusters ?? 0, "group")}.` }[errors] ?? "";
  const intervals = [INFERENCE[inference], reason].filter(Boolean).join(" ");
  const hint = `What one more unit, or a level in place of its reference, multiplies the odds by, from ${plural(rows, "row")}. The upright line is 1: no effect. ${intervals}${kind}`;
  return card("Odds ratios", hint, table(summary, coefficients));
}

/** Some models have thousands of terms. */
function whyOnRequest(summary) {
  if (isAdditive(summary)) return "This model spreads a feature's effect over a slope, bins and cells of pairs, so one term's ratio says little by itself. The charts above add them up.";
  if (hasText(summary)) return "Each word and pair of words is a term, so the table can be long. A word's value in a text is a fraction, and it moves the odds by less than its ratio.";
  const isLong = summary.n_features > summary.features.length || (isLibsvm(summary) && summary.features.length * outputsOf(summary).length > MOST_ENTRIES);
  return isLong ? "Each index of the file is a term, so the table is long." : null;
}

function onRequest(summary, load, hint) {
  const place = slot();
  const button = h("button", { onclick: () => attempt(place, show) }, "Show the terms");
  async function show() {
    const coefficients = await load();
    fill(place, h("p.muted.small", [INFERENCE[coefficients.inference], coefficients.reason].filter(Boolean).join(" ")), table(summary, coefficients));
    button.hidden = true;
  }
  return card("Odds ratios", hint, button, place);
}

function table(summary, { terms: all, inference, against }) {
  const terms = all.filter(({ term }) => term !== "(intercept)");
  const logOf = (ratio) => Math.log(ratio ?? Infinity); // a ratio that overflows comes as null
  const ends = (term) => (term.odds_ratio_low === null ? [term.odds_ratio] : [term.odds_ratio_low, term.odds_ratio_high]).map(logOf);
  const reach = Math.min(terms.reduce((most, term) => Math.max(most, ...ends(term).map(Math.abs)), 0.1), 8);
  const hasLevels = terms.some((term) => "reference" in term);
  const place = (logOdds) => 50 + 46 * Math.max(-1, Math.min(1, logOdds / reach));
  const byClass = summary.positive === null;

  function row(term) {
    const [logOdds, [low, high]] = [logOf(term.odds_ratio), ends(term)];
    const side = logOdds > 0 ? ".up" : "";
    const hasInterval = term.odds_ratio_low !== null;
    const whisker = hasInterval && h(`span.whisker${side}`, { style: { left: `${place(low)}%`, right: `${100 - place(high)}%` } });
    return h(
      "tr",
      h("th", { scope: "row" }, term.term),
      hasLevels && h("td.muted", "reference" in term ? level(term.reference) : ""),
      byClass && h("td", String(term.class)),
      h("td.plot", whisker, h(`span.dot${side}`, { style: { left: `${place(logOdds)}%` } })),
      h("td.number", odds(term.odds_ratio)),
      inference !== "none" && h("td.number.muted", hasInterval ? `${odds(term.odds_ratio_low)} to ${odds(term.odds_ratio_high)}` : "–"),
      inference === "wald" && h("td.number", number(term.p_value)),
    );
  }

  const head = h(
    "tr",
    h("th", "Term"),
    hasLevels && h("th", "Reference"),
    byClass && h("th", `Against ${against}`),
    h("th", h("span.unseen", "Plot")),
    h("th.number", "Odds ratio"),
    inference !== "none" && h("th.number", "95% interval"),
    inference === "wald" && h("th.number", "p"),
  );
  const body = h("tbody");
  const more = paged(body, terms, 60, row);
  return [scrolling("Odds ratios", h("table", h("thead", head), body)), more];
}
