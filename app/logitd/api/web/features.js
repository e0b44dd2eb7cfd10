// What a model learned: each feature's effect, and the odds ratios.

import { get } from "./api.js";
import { bars, line, lines, series } from "./charts.js";
import { card, h, paged, scrolling } from "./dom.js";
import { day, level, number, plural } from "./format.js";

const INFERENCE = {
  wald: "Lines are 95% Wald intervals.",
  laplace: "Lines are approximate 95% intervals, given the penalty.",
};

// A ratio per cent or per second is close to 1.
const odds = (ratio) => number(ratio, Math.abs(ratio - 1) < 0.005 ? 5 : 3);

export async function featuresTab(summary) {
  const [effects, coefficients] = await Promise.all(["effects", "coefficients"].map((view) => get(`models/${summary.model}/${view}`)));
  return [effectCard(summary, effects.features), oddsCard(summary, coefficients)];
}

function effectCard(summary, features) {
  const outputs = summary.positive === null ? summary.classes : [summary.positive];
  // One scale for all, so that a weak feature looks weak.
  const reach = features.flatMap(({ effects }) => effects.flat()).reduce((most, effect) => Math.max(most, Math.abs(effect)), 0);
  const scale = { suggestedMin: -reach, suggestedMax: reach };

  function figure({ name, takes, values, effects }) {
    const groups = outputs.map((label, index) => [String(label), effects.map((effect) => [effect].flat()[index])]);
    const description = `Effect of ${name}`;
    if (takes === "levels") {
      const bySign = () => ({ raw }) => series(raw > 0 ? 1 : 0)();
      return h("figure", h("h3", name), bars(description, values.map(level), groups, scale, { sideways: true, colours: groups.length > 1 ? series : bySign }));
    }
    const x = { ticks: takes === "dates" ? { maxTicksLimit: 4, callback: day } : {} };
    const curves = groups.map(([label, ys], index) => line(label, values, ys, index));
    return h("figure", h("h3", name), lines(description, curves, x, scale, { short: true, legend: curves.length > 1 && curves.length <= 6 }));
  }

  const grid = h("div.grid");
  const more = paged(grid, features.toSorted((a, b) => b.span - a.span), 9, figure);
  const outcome = summary.positive === null ? "each class" : summary.positive;
  const products = summary.params.expand.includes("interactions") ? " Products of two features come on top." : "";
  return card("Effects", `How far each feature moves the log-odds of ${outcome} from the average row, across its usual values. Strongest first.${products}`, grid, more);
}

function oddsCard(summary, { terms: all, inference, reason, against, errors, clusters, rows }) {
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
  const kind = { robust: " Standard errors are robust.", clustered: ` Standard errors are clustered, in ${plural(clusters ?? 0, "group")}.` }[errors] ?? "";
  const intervals = [INFERENCE[inference], reason].filter(Boolean).join(" ");
  const hint = `What one more unit, or a level in place of its reference, multiplies the odds by, from ${plural(rows, "row")}. The upright line is 1: no effect. ${intervals}${kind}`;
  return card("Odds ratios", hint, scrolling("Odds ratios", h("table", h("thead", head), body)), more);
}
