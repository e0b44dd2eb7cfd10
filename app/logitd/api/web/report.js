// How good a model is.

import { get } from "./api.js";
import { guide, line, lines, marker, share } from "./charts.js";
import { card, fill, h, notices, scrolling } from "./dom.js";
import { count, fixed, number, percent, plural } from "./format.js";
import { isAdditive } from "./kinds.js";
import { retryWithCurves } from "./retry.js";

const MOST_CLASSES = 20; // in a confusion matrix
const OUTCOMES = [["cleared", "false alarms"], ["missed", "found"]];

export async function reportTab(summary) {
  const [metrics, history] = await Promise.all([get(`metrics?model=${summary.model}`), get(`models/${summary.model}/history`)]);
  const [figures, matrix] = [h("dl.figures"), h("div")];
  const show = (rates) => {
    fill(figures, figureCards({ ...metrics, ...rates }));
    fill(matrix, confusionMatrix(metrics.classes, rates.confusion));
  };
  show(metrics);
  const heldOut = summary.rows.refit ? "held out before the model was fitted again on all rows" : "that the model did not learn from";
  const rows = metrics.evaluated_on === "test" ? `${plural(metrics.rows, "row")} ${heldOut}` : `its ${plural(metrics.rows, "training row")}, which flatter it`;
  const warnings = new Map([...summary.warnings, ...metrics.warnings].map((warning) => [warning.message, warning]));
  const [first, second] = metrics.per_class ? manyClasses(metrics, matrix, rows) : twoClasses(metrics, matrix, rows, show);
  const state = `${history.converged ? "Converged" : "Did not converge"} in ${plural(summary.fit.iterations, "iteration")} (${history.solver}).`;
  const retuned = isAdditive(summary) ? " This is the last fit, after the terms were chosen. It tunes their strengths as it goes." : "";
  const loss = card("Loss", state + retuned, lossChart([["Loss", history]]));
  return [figures, notices([...warnings.values()]), retryWithCurves(summary), h("div.grid.fit.halves", first), h("div.grid.fit", second, loss)];
}

/** `runs` are pairs of a label and a history. */
export function lossChart(runs) {
  const lengths = runs.map(([, { iterations }]) => iterations.at(-1) + 1);
  const isUneven = Math.max(...lengths) > 30 * Math.min(...lengths);
  const datasets = runs.map(([label, { iterations, loss }], index) =>
    line(label, isUneven ? iterations.map((n) => n + 1) : iterations, loss, index, { pointRadius: iterations.length < 30 ? 2.5 : 0 }),
  );
  const x = isUneven
    ? { title: "Iteration, from 1, on a log scale", type: "logarithmic", min: 1, ticks: { maxTicksLimit: 99, callback: (n) => (Math.log10(n) % 1 ? null : count(n)) } }
    : { title: "Iteration", bounds: "data", ticks: { precision: 0 } };
  return lines("Loss by iteration", datasets, x, { title: "Mean loss" }, { legend: runs.length > 1 });
}

function figureCards({ accuracy, baseline_accuracy, tpr, fpr, auc, auc_ci, per_class }) {
  const mean = per_class && "mean over the classes";
  return [
    ["Accuracy", percent(accuracy), `Baseline ${percent(baseline_accuracy)}: always the commonest class`],
    ["TPR", percent(tpr), `True positive rate: ${mean ?? "the share of positives found"}`],
    ["FPR", percent(fpr), `False positive rate: ${mean ?? "negatives taken for positive"}`],
    ["AUC", fixed(auc), `Baseline 0.5${auc_ci ? `; 95% interval ${fixed(auc_ci[0], 2)} to ${fixed(auc_ci[1], 2)}` : ", by chance"}`],
  ].map(([name, value, note]) => h("div.card", h("dt", name), h("dd.big", value), h("dd.muted.small", note)));
}

function twoClasses(metrics, matrix, rows, show) {
  const { roc, precision_recall: curve, calibration, confusion, classes } = metrics;
  const calibrated = card(
    "Calibration",
    "On the diagonal, probabilities are true.",
    lines("Calibration curve", [line("Tenth of the rows", calibration.predicted, calibration.observed, 0, { pointRadius: 3 }), guide([0, 1], [0, 1])], share("Predicted"), share("Observed")),
  );
  if (!roc) return [card("Outcomes", `On ${rows}.`, matrix), calibrated];

  const [negatives, positives] = confusion.map(([a, b]) => a + b);
  const base = positives / (positives + negatives);
  const rocChart = rocCurves([marker("At the threshold"), line("ROC", roc.fpr, roc.tpr)]);
  const precisionChart = lines(
    "Precision-recall curve",
    [marker("At the threshold"), line("Recall, precision", [0, ...curve.recall], [curve.precision[0], ...curve.precision], 0, { stepped: "after" }), guide([0, 1], [base, base])],
    share("Recall (TPR)"),
    share("Precision"),
  );
  const rule = h("span");
  const slider = h("input", { type: "range", min: 0, max: 1, step: 0.005, "aria-label": "Threshold", oninput: () => move(slider.valueAsNumber) });
  const reset = h("button.compact", { onclick: () => move(metrics.threshold) }, "Reset");

  // The ROC curve lists every threshold, so moving the slider needs no request.
  function move(threshold) {
    const index = roc.thresholds.findIndex((lowest) => lowest <= threshold);
    const [tpr, fpr] = [roc.tpr[index], roc.fpr[index]];
    const [found, alarms] = [tpr * positives, fpr * negatives];
    const accuracy = (found + negatives - alarms) / (positives + negatives);
    show({ tpr, fpr, accuracy, confusion: [[negatives - alarms, alarms], [positives - found, found]] });
    mark(rocChart, [{ x: fpr, y: tpr }]);
    mark(precisionChart, found + alarms ? [{ x: tpr, y: found / (found + alarms) }] : []);
    fill(rule, "Predict ", h("b", String(classes[1])), " above ", h("b", number(threshold)));
    slider.value = threshold;
    reset.disabled = threshold === metrics.threshold;
  }
  move(metrics.threshold);

  return [
    [
      card("Threshold", `Tried on ${rows}.`, h("div.stack.tight", h("div.row.spread", rule, reset), slider), matrix),
      card("ROC curve", "The nearer the top left corner, the better. The dot is the threshold.", rocChart),
    ],
    [card("Precision and recall", `Average precision is ${fixed(metrics.average_precision)}; by chance, ${fixed(base)}.`, precisionChart), calibrated],
  ];
}

function manyClasses(metrics, matrix, rows) {
  const curves = metrics.per_class.filter(({ roc }) => roc).map((each, index) => line(String(each.class), each.roc.fpr, each.roc.tpr, index));
  const head = h("tr", h("th", "Class"), ["Rows", "TPR", "FPR", "Precision", "AUC"].map((name) => h("th.number", name)));
  const body = metrics.per_class.map((each) =>
    h("tr", h("th", { scope: "row" }, String(each.class)), [count(each.support), percent(each.tpr), percent(each.fpr), percent(each.precision), fixed(each.auc)].map((text) => h("td.number", text))),
  );
  return [
    [card("Outcomes", `On ${rows}.`, matrix), card("ROC curves", "Each class against the rest.", rocCurves(curves, curves.length <= 6))],
    card("By class", "Each class against the rest.", scrolling("Figures by class", h("table", h("thead", head), h("tbody", body)))),
  ];
}

const rocCurves = (datasets, legend) =>
  lines("ROC curve", [...datasets, guide([0, 1], [0, 1])], share("False positive rate"), share("True positive rate"), { legend });

function mark({ chart }, points) {
  chart.data.datasets[0].data = points;
  chart.update();
}

function confusionMatrix(classes, confusion) {
  if (classes.length > MOST_CLASSES) return h("p.muted", "There are too many classes to draw. GET /metrics has the matrix.");
  const isPair = classes.length === 2;
  const rows = confusion.map((counts, actual) => {
    const total = counts.reduce((a, b) => a + b) || 1;
    const cells = counts.map((n, predicted) =>
      h(actual === predicted ? "td.right" : "td", { style: { "--share": n / total } }, h("b", count(n)), isPair && h("span.small", OUTCOMES[actual][predicted])),
    );
    return h("tr", h("th", { scope: "row" }, `Actually ${classes[actual]}`), cells);
  });
  const head = h("tr", h("td"), classes.map((label) => h("th", { scope: "col" }, `Predicted ${label}`)));
  const table = h(isPair ? "table.confusion" : "table.confusion.many", { "aria-label": "Confusion matrix" }, h("thead", head), h("tbody", rows));
  return isPair ? table : scrolling("Confusion matrix", table);
}
