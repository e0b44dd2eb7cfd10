// Each feature's effect, as a curve or as bars.

import { bars, line, lines, MOST_SERIES, series } from "./charts.js";
import { card, h, paged } from "./dom.js";
import { level, number, sentences, signed } from "./format.js";
import { ofOutput, outputsOf, subjectOf } from "./kinds.js";
import { someLevels, spelling } from "./labels.js";
import { byClasses, pageSize } from "./medium.js";

const Z_95 = 1.96;
const WIDEST_SCALE = 3; // that is shared, or one huge effect would flatten all the others
const FEW_POINTS = 12; // a straight line's deciles, which ranks would bend

export function effectsCard(summary, { classes, features, pairs }) {
  const outputs = outputsOf({ ...summary, classes });
  const panels = features.flatMap((feature) => [feature, ...feature.cycles.map((cycle) => ({ ...cycle, takes: "cycle" }))]);
  // One scale for all, so that a weak feature looks weak.
  const largest = panels.flatMap(({ effects }) => effects.flat()).reduce((most, effect) => Math.max(most, Math.abs(effect)), 0);
  function draw(indexes) {
    const [grid, shown] = [h("div.grid"), indexes.map((index) => [outputs[index], index])];
    const render = (panel) => figure(panel, shown, Math.min(largest, WIDEST_SCALE), panel.takes === "levels" && someLevels(summary, panel.name, panel.values));
    return [grid, paged(grid, panels.toSorted((a, b) => b.span - a.span), pageSize(9), render)];
  }
  const hint = sentences(
    `How far each feature moves the log-odds of ${subjectOf(summary, "each class")} from the average row, across its usual values. Strongest first.`,
    largest > WIDEST_SCALE && `Charts that go beyond ±${WIDEST_SCALE} have a scale of their own.`,
    panels.some(({ errors }) => errors) && "Bands and whiskers are 95% intervals that hold the other features' effects fixed.",
    panels.length > features.length && "Hours, weekdays and months are in UTC.",
    pairs.length > 0 && "Pairs come on top.",
  );
  return card("Effects", hint, byClasses(outputs, MOST_SERIES, draw));
}

/** `outputs` are pairs of a class and its index. */
function figure(panel, outputs, reach, note) {
  const groups = outputs.map(([label, index]) => [
    label,
    panel.effects.map((effect) => ofOutput(effect, index)),
    panel.errors?.map((error) => Z_95 * ofOutput(error, index)),
  ]);
  const ends = (side) => groups.flatMap(([, effects, margins]) => effects.map((effect, i) => effect + side * (margins?.[i] ?? 0)));
  const scale = { suggestedMin: Math.min(-reach, ...ends(-1)), suggestedMax: Math.max(reach, ...ends(1)), ticks: { autoSkip: false } };
  const chart = ["levels", "cycle"].includes(panel.takes) ? barChart : curveChart;
  const ofGap = panel.missing != null && outputs.map(([label, index]) => `${outputs.length > 1 ? `${label} ` : ""}${signed(ofOutput(panel.missing, index), 2)}`);
  const caption = sentences(panel.kind === "offset" && "The offset, whose slope is fixed at 1.", ofGap && `If missing: ${ofGap.join(", ")}.`, note);
  return h("figure", h("h3", panel.name), chart(`Effect of ${panel.name}`, panel, groups, scale), caption !== "" && h("p.muted.small", caption));
}

function barChart(description, { takes, values }, groups, scale) {
  const bySign = () => ({ raw }) => series(raw > 0 ? 1 : 0)();
  const layout = takes === "cycle" ? { skipLabels: true } : { sideways: true };
  return bars(description, values.map(level), groups, scale, { ...layout, colours: groups.length > 1 ? series : bySign });
}

function curveChart(description, { takes, values }, groups, scale) {
  const { xs, axis, spell } = (isCrushed(values) ? byRank : byValue)(values, takes === "dates");
  const curves = groups.map(([label, ys, margins], index) => line(label, xs, ys, index, { margins }));
  return lines(description, curves, axis, scale, { short: true, legend: curves.length > 1, spell });
}

/** Whether the middle half of the points would get under a sixth of a linear axis. */
function isCrushed(values) {
  const at = (share) => values[Math.round(share * (values.length - 1))];
  return values.length > FEW_POINTS && 6 * (at(0.75) - at(0.25)) < at(1) - at(0);
}

function byValue(values, isDate) {
  const spell = isDate ? spelling(values, "dates") : (value) => number(value, 6);
  const dates = { min: values[0], max: values.at(-1), ticks: { count: 3, align: "inner", callback: (value) => spell(value).split(" ") } };
  return { xs: values, axis: isDate ? dates : {}, spell };
}

function byRank(values, isDate) {
  const last = values.length - 1;
  const marked = (isDate ? [0, 0.5, 1] : [0, 0.25, 0.5, 0.75, 1]).map((share) => Math.round(share * last));
  const short = spelling(marked.map((rank) => values[rank]), isDate ? "dates" : "numbers");
  const axis = {
    title: "Spaced by rank",
    min: 0,
    max: last,
    afterBuildTicks: (scale) => (scale.ticks = marked.map((value) => ({ value }))),
    ticks: { align: "inner", callback: (rank) => short(values[rank]).split(" ") },
  };
  const { spell } = byValue(values, isDate);
  return { xs: [...values.keys()], axis, spell: (rank) => spell(values[rank]) };
}
