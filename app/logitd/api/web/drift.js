// The rows that a model is asked about, against those that it learned from.

import { get } from "./api.js";
import { bars, forgetDetachedCharts, PERCENT, series } from "./charts.js";
import { attempt, card, fill, h, notices, paged, select, slot } from "./dom.js";
import { fixed, moment, number, percent, plural } from "./format.js";

const PERIODS = [["1", "Last hour"], ["24", "Last 24 hours"], ["168", "Last 7 days"]];
const BADGES = { no_data: ["", "No data"], stable: [".good", "Stable"], moderate: [".warn", "Some drift"], major: [".bad", "Major drift"] };
const GAUGES = {
  text: { length: "length in words", unknown_share: "share of unknown words" },
  entries: { length: "entries in a row", unknown_share: "share of unknown indexes" },
};

const severity = ({ status }) => Object.keys(BADGES).indexOf(status);
const badge = (status) => h(`span.badge${BADGES[status][0]}`, BADGES[status][1]);

export async function driftTab(summary) {
  const [content, problems] = [slot(), slot()];
  const period = select(PERIODS, "24", { "aria-label": "Period", onchange: () => attempt(problems, load).then(forgetDetachedCharts) });
  const load = async () => fill(content, report(await get(`models/${summary.model}/drift?hours=${period.value}`)));
  await load();
  return [h("div.row.spread", h("p.muted", "The rows that this version was asked about, against those that it learned from."), period), problems, content];
}

function report({ since, rows, status, score, features, warnings }) {
  if (!rows) return card(`No predictions since ${moment(since)}`, "The count starts again when the service does. Rows that are sent to /predict or /score will show here. Those tried in this page's form do not count.");
  const grid = h("div.grid");
  const views = [{ ...score, name: `Probability of ${score.class}` }, ...features.flatMap(byGauge).toSorted((a, b) => severity(b) - severity(a) || b.psi - a.psi)];
  const more = paged(grid, views, 9, figure);
  return [h("div.row", badge(status), h("span", `over ${plural(rows, "row")} since ${moment(since)}. A PSI of 0.1 or more is worth a look, and 0.25 is a large shift.`)), notices(warnings), grid, more];
}

/** A text, or a LIBSVM file's entries, gets a chart for each thing that is measured of it. */
function byGauge(feature) {
  const { name, takes, gauges } = feature;
  if (!gauges) return feature;
  return Object.entries(gauges).map(([gauge, view]) => ({ ...view, name: `${name}: ${GAUGES[takes][gauge]}`, isShare: gauge === "unknown_share" }));
}

/** The service names a bin such as "0.0111378 to inf". That of 0 alone starts at the float just below. */
function shortRange(bin, next, isShare) {
  const [low, high] = bin.split(" to ");
  if (!high) return bin;
  const isNextToZero = (end) => Number(end) === -Number.MIN_VALUE;
  const spell = (end) => (isShare ? `${number(100 * end)}%` : number(Number(end), 4));
  if (isNextToZero(high)) return `under ${spell(0)}`;
  if (low === high || (isNextToZero(low) && Number(high) === 0)) return spell(high);
  if (next === `${high} to ${high}`) return `under ${spell(high)}`;
  return high === "inf" ? `over ${spell(low)}` : `up to ${spell(high)}`;
}

function figure({ name, takes, isShare, psi, rest_psi, status, bins, training, served, missing_rate, unseen_rate }) {
  const used = bins.map((_, index) => index).filter((index) => training[index] || served[index]);
  const pick = (values) => used.map((index) => values[index]);
  const facts = [`PSI ${fixed(psi)}`, rest_psi != null && `${fixed(rest_psi)} outside the largest bin`, missing_rate && `${percent(missing_rate)} missing`, unseen_rate && `${percent(unseen_rate)} new levels`];
  const groups = [["Training", pick(training)], ["Served", pick(served)]];
  return h(
    "section.card.stack.tight",
    h("div.row.spread", h("h2", name), badge(status)),
    h("p.muted.small", facts.filter(Boolean).join(" · ")),
    bars(`Distribution of ${name}`, pick(takes === "levels" ? bins : bins.map((bin, index) => shortRange(bin, bins[index + 1], isShare))), groups, { ticks: PERCENT }, { sideways: true, colours: (index) => series(index ? 0 : 5) }),
  );
}
