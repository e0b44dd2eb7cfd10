// The rows that a model is asked about, against those that it learned from.

import { get } from "./api.js";
import { refresh, refreshButton } from "./buttons.js";
import { bars, PERCENT, series } from "./charts.js";
import { card, h, notices, paged, select } from "./dom.js";
import { fixed, moment, number, percent, plural } from "./format.js";
import { spelling } from "./labels.js";

const PERIODS = [["1", "Last hour"], ["24", "Last 24 hours"], ["168", "Last 7 days"]];
const BADGES = { no_data: ["", "No data"], stable: [".good", "Stable"], moderate: [".warn", "Some drift"], major: [".bad", "Major drift"] };
const GAUGES = {
  text: { length: "length in words", unknown_share: "share of unknown words" },
  entries: { length: "entries in a row", unknown_share: "share of unknown indexes" },
};

const severity = ({ status }) => Object.keys(BADGES).indexOf(status);
const badge = (status) => h(`span.badge${BADGES[status][0]}`, BADGES[status][1]);

let hours = "24";

export async function driftTab(summary) {
  const drift = await get(`models/${summary.model}/drift?hours=${hours}`);
  function onchange({ target }) {
    hours = target.value;
    refresh();
  }
  const controls = h("div.row", select(PERIODS, hours, { id: "period", "aria-label": "Period", onchange }), refreshButton());
  return [
    h("div.row.spread", h("p.muted", "The rows that this version was asked about, against those that it learned from."), controls),
    drift.rows
      ? driftReport(drift, "Served", `since ${moment(drift.since)}`)
      : card(`No predictions since ${moment(drift.since)}`, "The count starts again when the service does. Rows that are sent to /predict or /score will show here. Those tried in this page's form do not count."),
  ];
}

/** `source` names the rows in the charts, and `whence` in a sentence. */
export function driftReport({ rows, status, score, features, warnings }, source, whence) {
  const grid = h("div.grid");
  const views = [{ ...score, name: `Probability of ${score.class}` }, ...features.flatMap(byGauge).toSorted((a, b) => severity(b) - severity(a) || b.psi - a.psi)];
  const more = paged(grid, views, 9, (view) => figure(view, source));
  return [h("div.row", badge(status), h("span", `over ${plural(rows, "row")} ${whence}. A PSI of 0.1 or more is worth a look, and 0.25 is a large shift.`)), notices(warnings), grid, more];
}

/** A text, or a LIBSVM file's entries, gets a chart for each thing that is measured of it. */
function byGauge(feature) {
  const { name, takes, gauges } = feature;
  if (!gauges) return feature;
  return Object.entries(gauges).map(([gauge, view]) => ({ ...view, name: `${name}: ${GAUGES[takes][gauge]}`, isShare: gauge === "unknown_share" }));
}

/** A bin holds its upper edge. A common value has a bin of its own, which starts at the float just below it. */
function binLabels({ takes, isShare, bins, edges }) {
  if (takes === "levels") return bins;
  const isJustBelow = (index) => edges[index + 1] - edges[index] <= Math.max(Number.MIN_VALUE, Number.EPSILON * Math.abs(edges[index]));
  const isDate = takes === "dates";
  const spell = isShare ? (edge) => `${number(100 * edge)}%` : spelling(edges.filter((_, index) => !isJustBelow(index)), isDate ? "dates" : "numbers");
  const [under, upTo, over] = isDate ? ["before", "to", "after"] : ["under", "up to", "over"];
  const closed = edges.map((edge, index) => (isJustBelow(index) ? `${under} ${spell(edges[index + 1])}` : isJustBelow(index - 1) ? spell(edge) : `${upTo} ${spell(edge)}`));
  return [...closed, edges.length ? `${over} ${spell(edges.at(-1))}` : "any", bins.at(-1)];
}

function figure(view, source) {
  const { name, takes, psi, rest_psi, status, bins, training, served, missing_rate, unseen_rate } = view;
  const used = bins.map((_, index) => index).filter((index) => training[index] || served[index]);
  const pick = (values) => used.map((index) => values[index]);
  const facts = [`PSI ${fixed(psi)}`, rest_psi != null && `${fixed(rest_psi)} outside the largest bin`, missing_rate && `${percent(missing_rate)} missing`, unseen_rate && `${percent(unseen_rate)} new levels`];
  const groups = [["Training", pick(training)], [source, pick(served)]];
  return h(
    "section.card.stack.tight",
    h("div.row.spread", h("h2", name), badge(status)),
    h("p.muted.small", facts.filter(Boolean).join(" · ")),
    bars(`Distribution of ${name}`, pick(binLabels(view)), groups, { ticks: PERCENT }, { sideways: true, isNamed: takes === "levels", colours: (index) => series(index ? 0 : 5) }),
  );
}
