// What pairs of features add, as heat maps. Each is a table, so a screen reader can walk through it.

import { card, fill, h, paged, scrolling } from "./dom.js";
import { number, sentences, signed } from "./format.js";
import { isAdditive, ofOutput, outputsOf, subjectOf } from "./kinds.js";
import { axisLabels, someLevels } from "./labels.js";
import { byClasses, onPaper, pageSize } from "./medium.js";

const WIDEST_SCALE = 2; // or a few extreme cells would bleach all the others

export function pairsCard(summary, { classes, features, pairs }) {
  const outputs = outputsOf({ ...summary, classes });
  const takes = new Map(features.map((feature) => [feature.name, feature.takes]));
  const largest = pairs.flatMap(({ effects }) => effects.flat(2)).reduce((most, effect) => Math.max(most, Math.abs(effect)), 0);
  const reach = Math.min(largest, WIDEST_SCALE) || 1;

  function draw([output]) {
    const grid = h("div.grid.heat");
    const strongest = pairs.map((pair) => forOutput(pair, output)).sort((a, b) => b.span - a.span);
    return [grid, paged(grid, strongest, pageSize(6), (pair) => heatMap(summary, pair, takes, reach))];
  }
  const hint = sentences(
    `What two features together add to the log-odds of ${subjectOf(summary, "the chosen class")}, on top of their own effects. Strongest first.`,
    isAdditive(summary) && "A cell that no training row falls in adds next to nothing.",
    !onPaper && "Point at a cell for its value.",
  );
  return card("Pairs", hint, legend(reach, largest > reach), byClasses(outputs, 1, draw));
}

function forOutput(pair, output) {
  const effects = pair.effects.map((row) => row.map((effect) => ofOutput(effect, output)));
  return { ...pair, effects, span: Math.max(...effects.flat()) - Math.min(...effects.flat()) };
}

function legend(reach, isExceeded) {
  const [low, high] = [`${isExceeded ? "≤ " : ""}-${number(reach, 2)}`, `${isExceeded ? "≥ " : ""}+${number(reach, 2)}`];
  return h("div.row.small.muted", { role: "img", "aria-label": `Colour scale, from ${low} to ${high}` }, low, h("span.ramp"), high);
}

function heatMap(summary, { names, values, effects }, takes, reach) {
  const [rows, columns] = values.map((axis, index) => axisLabels(axis, takes.get(names[index])));
  const axes = sentences(`Rows: ${names[0]}. Columns: ${names[1]}.`, ...names.map((name, index) => someLevels(summary, name, values[index])));
  const readout = h("p.readout.muted.small", axes);
  const header = (scope, { short, full }) => h("th", { scope, title: full }, h("span", short));

  function cell(row, column, effect) {
    const text = signed(effect, 3);
    const onpointerenter = () => fill(readout, h("b", text), ` for ${names[0]}: ${row.full} and ${names[1]}: ${column.full}`);
    return h(effect > 0 ? "td.up" : "td", { style: { "--share": Math.min(Math.abs(effect) / reach, 1) }, onpointerenter }, h("span.unseen", text));
  }

  const body = rows.map((row, i) => h("tr", header("row", row), columns.map((column, j) => cell(row, column, effects[i][j]))));
  const head = h("tr", h("td"), columns.map((column) => header("col", column)));
  const onpointerleave = ({ pointerType }) => pointerType === "mouse" && fill(readout, axes); // a finger leaves as it lifts
  const title = names.join(" × ");
  return h("figure", h("h3", title), scrolling(title, h("table", { onpointerleave }, h("thead", head), h("tbody", body))), readout);
}
