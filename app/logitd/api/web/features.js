// What a model learned: each feature's effect, and the odds ratios.

import { get } from "./api.js";
import { bars, line, lines, series } from "./charts.js";
import { card, h, paged, scrolling } from "./dom.js";
import { day, level, number } from "./format.js";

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
  const dates = new Set(summary.features.filter(({ is_date }) => is_date).map(({ name }) => name));
  // One scale for all, so that a weak feature looks weak.
  const reach = features.flatMap(({ effects }) => effects.flat()).reduce((most, effect) => Math.max(most, Math.abs(effect)), 0);
  const scale = { suggestedMin: -reach, suggestedMax: reach };

  function figure({ name, kind, values, effects }) {
    const groups = outputs.map((label, index) => [String(label), effects.map((effect) => [effect].flat()[index])]);
    const description = `Effect of ${name}`;
    if (kind === "categorical") {
      const bySign = () => ({ raw }) => series(raw > 0 ? 1 : 0)();
      return h("figure", h("h3", name), bars(description, values.map(level), groups, scale, { sideways: true, colours: groups.length > 1 ? series : bySign }));
    }
    const x = { ticks: dates.has(name) ? { maxTicksLimit: 4, callback: day } : {} };
    const curves = groups.map(([label, ys], index) => line(label, values, ys, index));
    return h("figure", h("h3", name), lines(description, curves, x, scale, { short: true, legend: curves.length > 1 && curves.length <= 6 }));
  }

  const grid = h("div.grid");
  const more = paged(grid, features.toSorted((a, b) => b.span - a.span), 9, figure);
  const outcome = summary.positive === null ? "each class" : summary.positive;
  const products = summary.params.expand.includes("interactions") ? " Products of two features come on top." : "";
  return card("Effects", `How far each feature moves the log-odds of ${outcome} from the average row, across its usual values. Strongest first.${products}`, grid, more);
}

function oddsCard(summary, { terms: all, inference, reason, against }) {
  const terms = all.filter(({ term }) => term !== "(intercept)").map((term) => ({ ...term, ...term.vs_average }));
  const reach = Math.min(terms.reduce((most, t) => Math.max(most, Math.abs(t.ci_low ?? t.estimate), Math.abs(t.ci_high ?? 0)), 0.1), 8);
  const place = (logOdds) => 50 + 46 * Math.max(-1, Math.min(1, logOdds / reach));
  const byClass = summary.positive === null;

  function row(term) {
    const side = term.estimate > 0 ? ".up" : "";
    const hasInterval = term.ci_low !== null;
    const whisker = hasInterval && h(`span.whisker${side}`, { style: { left: `${place(term.ci_low)}%`, right: `${100 - place(term.ci_high)}%` } });
    return h(
      "tr",
      h("th", { scope: "row" }, term.term),
      byClass && h("td", String(term.class)),
      h("td.plot", whisker, h(`span.dot${side}`, { style: { left: `${place(term.estimate)}%` } })),
      h("td.number", odds(term.odds_ratio)),
      inference !== "none" && h("td.number.muted", hasInterval ? `${odds(term.odds_ratio_low)} to ${odds(term.odds_ratio_high)}` : "–"),
      inference === "wald" && h("td.number", number(term.p_value)),
    );
  }

  const head = h(
    "tr",
    h("th", "Term"),
    byClass && h("th", `Against ${against}`),
    h("th", h("span.unseen", "Plot")),
    h("th.number", "Odds ratio"),
    inference !== "none" && h("th.number", "95% interval"),
    inference === "wald" && h("th.number", "p"),
  );
  const body = h("tbody");
  const more = paged(body, terms, 60, row);
  const levels = terms.some(({ vs_average }) => vs_average) ? " A level's is against its column's average level." : "";
  const hint = `What one more unit, or having the level, multiplies the odds by. The upright line is 1: no effect. ${INFERENCE[inference] ?? reason}${levels}`;
  return card("Odds ratios", hint, scrolling("Odds ratios", h("table", h("thead", head), body)), more);
}
