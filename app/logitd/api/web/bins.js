// A scorecard: its base points, and for each feature a chart and a table of its bins.

import { rateChart } from "./charts.js";
import { card, h } from "./dom.js";
import { count, fixed, number, percent, score, sentences, signed } from "./format.js";
import { table } from "./tables.js";

/** `scorecard` is the answer of /scorecard. `controls` gives what goes under a feature. */
export function scorecardCards({ target, positive, rows }, { base_points, scale, features, left_out, is_whole = true }, { actions, controls } = {}) {
  const total = (pick) => features.reduce((sum, { bins }) => sum + pick(...bins.map(({ points }) => points)), base_points);
  const hint = sentences(
    `A row's points are the base plus those of its bin in each feature. An event is a row whose ${target} is ${positive}, and more points mean less chance of one.`,
    `A total of ${count(scale.points)} stands for odds of ${number(scale.odds)} to 1 against, and ${count(scale.double)} more double those odds.`,
    `Counts are of the ${count(rows.refit ?? rows.train)} training rows. The features with the most information value (IV) come first.`,
  );
  const points = h("p", h("b.big", String(base_points)), " base points.", is_whole && ` Totals run from ${total(Math.min)} to ${total(Math.max)}.`);
  const unused = (feature) => h("div.stack.tight", h("p", h("b", feature.name), ` ${feature.reason}. Its IV is ${score(feature.iv)}.`), controls?.(feature));
  return [
    card("Scorecard", hint, points, actions),
    features.toSorted((a, b) => b.iv - a.iv).map((feature) => featureCard(feature, controls?.(feature))),
    left_out.length > 0 && card("Not on the scorecard", controls && "A feature comes back if it is given cuts.", left_out.map(unused)),
  ];
}

const isRange = ({ values, missing }) => !values && !missing;

function featureCard({ name, iv, trend, bins, other_points }, controls) {
  const rate = ({ rows, events }) => (rows ? events / rows : null);
  const columns = { labels: bins.map(({ label }) => label), rows: bins.map(({ rows }) => rows), rates: bins.map(rate), joined: bins.map(isRange) };
  const isWhole = bins.some(isRange) && bins.some(({ missing }) => missing);
  const figures = table(
    `Bins of ${name}`,
    bins,
    ["Bin", ({ label }) => label],
    ["Points", ({ points }) => h("b", signed(points, 0))],
    ["Rows", ({ rows }) => count(rows)],
    ["Events", ({ events }) => count(events)],
    ["Rate", (bin) => percent(rate(bin))],
    [h("abbr", { title: "Weight of evidence" }, "WoE"), ({ woe }) => fixed(woe)],
  );
  return h(
    "section.card.stack.bins",
    h("div.row.spread", h("h2", name), h("span.muted.small", `IV ${score(iv)}${trend === "auto" ? "" : ` · trend ${trend}`}`)),
    h("div.grid.fit.halves", rateChart(`Bins of ${name}: rows and rate`, columns), h("div.small", figures, !isWhole && h("p.muted", `A value in no bin gets ${signed(other_points, 0)} points.`))),
    controls,
  );
}
