// How good a model is on some rows: the figures and charts of an answer of /metrics.

import { guide, line, lines, marker, MOST_SERIES, share } from "./charts.js";
import { card, fill, h, scrolling } from "./dom.js";
import { chance, count, nearOne, percent, plural, score } from "./format.js";
import { isAdditive, isOrdinal } from "./kinds.js";
import { byClasses, onPaper } from "./medium.js";
import { table } from "./tables.js";

const MOST_CLASSES = 20; // in a confusion matrix
const OUTCOMES = [["cleared", "false alarms"], ["missed", "found"]];
const FIGURES = [
  ["accuracy", "Accuracy", percent],
  ["tpr", "TPR", percent],
  ["fpr", "FPR", percent],
  ["auc", "AUC", score],
  ["gini", "Gini", score],
  ["ks", "KS", score],
  ["log_loss", "Log loss", score],
  ["brier", "Brier score", score],
  ["concordance", "Concordance", score],
  ["mean_absolute_error", "Mean error, in classes", score],
  ["quadratic_kappa", "Quadratic kappa", score],
];

/** The key, name and spelling of each figure that any of these metrics has. */
export const figuresOf = (...metrics) => FIGURES.filter(([key]) => metrics.some((each) => key in each));

export function purpose(summary) {
  const { target, positive, classes, n_features, rows, params } = summary;
  const label = positive === null ? `one of ${classes.length} ${isOrdinal(summary) ? "ordered " : ""}classes` : `whether it is ${positive}`;
  const outcome = params.trials_column ? `successes out of ${params.trials_column}` : label;
  return `Predicts ${target} (${outcome}) from ${plural(n_features, "feature")}. Trained on ${plural(rows.refit ?? rows.train, "row")}.`;
}

/** `notes` go under the main figures, and `more` cards among the charts. */
export function quality(summary, metrics, notes, more) {
  const [figures, matrix] = [h("dl.figures"), h("div")];
  const show = (rates) => {
    fill(figures, figureCards({ ...metrics, ...rates }));
    fill(matrix, confusionMatrix(metrics.classes, rates.confusion));
  };
  show(metrics);
  const rows = measuredRows(summary, metrics);
  const cards = metrics.per_class ? manyClasses(metrics, matrix, rows) : twoClasses(metrics, matrix, rows, show);
  return [figures, notes, h("div.grid.fit.halves", cards, metrics.bands && bandsCard(metrics), more)];
}

/** Those of a summary and of its metrics, each once. */
export const warningsOf = (...answers) => [...new Map(answers.flatMap(({ warnings }) => warnings).map((warning) => [warning.message, warning])).values()];

function measuredRows(summary, { evaluated_on, rows }) {
  const heldOut = summary.rows.refit ? "held out before the model was fitted again on all rows" : "that the model did not learn from";
  const which = { test: `${plural(rows, "row")} ${heldOut}`, train: `its ${plural(rows, "training row")}, which flatter it`, upload: `the file's ${plural(rows, "row")}` }[evaluated_on];
  return summary.params.trials_column ? `${which}, counting each trial` : which;
}

/** The cards on a model's own training, to go among those of its quality. */
export function trainingCards(summary, history) {
  const state = `${history.converged ? "Converged" : "Did not converge"} in ${plural(summary.fit.iterations, "iteration")} (${history.solver}).`;
  const retuned = isAdditive(summary) ? " This is the last fit, after the terms were chosen. It tunes their strengths as it goes." : "";
  return [trainingAgainstTest(summary), card("Loss", state + retuned, lossChart([["Loss", history]]))];
}

function trainingAgainstTest({ fit, metrics, rows, evaluated_on }) {
  const isTested = evaluated_on === "test";
  const training = isTested ? fit.metrics : metrics;
  const sample = training?.rows < (rows.refit ?? rows.train) ? ` The training figures are of a sample of ${plural(training.rows, "row")}.` : "";
  const refit = rows.refit ? " The test figures are of the fit that lacked those rows, and the training figures of the fit on all." : "";
  const hint = !isTested
    ? "No rows were held out, so nothing shows how it does on new rows."
    : training
      ? `A model that does much better on its training rows has learned their noise.${refit}${sample}`
      : "This model's file has no figures on its training rows. Train it again to get them.";
  return figuresCard("Training against test", hint, { Training: training, Test: isTested && metrics });
}

/** Every figure, in a column for each of the `metrics` that there are, by its title. */
export function figuresCard(title, hint, metrics) {
  const known = Object.entries(metrics).filter(([, figures]) => figures);
  const columns = known.map(([name, figures]) => [name, ([key, , spell]) => spell(figures[key])]);
  return card(title, hint, table(title, figuresOf(...known.map(([, figures]) => figures)), ["Figure", ([, name]) => name], ...columns));
}

function bandsCard({ bands, classes }) {
  return card(
    "Bands",
    `The rows in tenths, by their probability. Events are those of the class ${classes[1]}.`,
    table(
      "Bands",
      bands,
      ["Probability", ({ low, high }) => [...new Set([low, high].map(chance))].join(" to ")],
      ["Rows", ({ rows }) => count(rows)],
      ["Events", ({ events }) => count(events)],
      ["Rate", ({ rate }) => percent(rate)],
      ["Predicted", ({ predicted }) => percent(predicted)],
    ),
  );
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
    : { title: "Iteration", min: 0, max: Math.max(...lengths, 2) - 1, ticks: { precision: 0 } };
  return lines("Loss by iteration", datasets, x, { title: "Mean loss" }, { legend: runs.length > 1 });
}

function figureCards({ accuracy, baseline_accuracy, tpr, fpr, auc, auc_ci, per_class, concordance, mean_absolute_error, quadratic_kappa }) {
  const mean = per_class && "mean over the classes";
  const ordered = [
    ["Mean error", score(mean_absolute_error), "In classes, between the predicted and the actual one"],
    ["Quadratic kappa", score(quadratic_kappa), "Agreement, in which far misses count more. Baseline 0"],
    ["Concordance", score(concordance), "The share of pairs put in the right order. Baseline 0.5"],
  ];
  const unordered = [
    ["TPR", percent(tpr), `True positive rate: ${mean ?? "the share of positives found"}`],
    ["FPR", percent(fpr), `False positive rate: ${mean ?? "negatives taken for positive"}`],
    ["AUC", score(auc), `Baseline 0.5${auc_ci ? `; 95% interval ${score(auc_ci[0])} to ${score(auc_ci[1])}` : ", by chance"}`],
  ];
  const figures = [["Accuracy", percent(accuracy), `Baseline ${percent(baseline_accuracy)}: always the commonest class`], ...(concordance === undefined ? unordered : ordered)];
  return figures.map(([name, value, note]) => h("div.card", h("dt", name), h("dd.big", value), h("dd.muted.small", note)));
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
    fill(rule, "Predict ", h("b", String(classes[1])), " above ", h("b", nearOne(threshold)));
    slider.value = threshold;
    reset.disabled = threshold === metrics.threshold;
  }
  move(metrics.threshold);

  return [
    card("Threshold", `Tried on ${rows}.`, onPaper ? rule : h("div.stack.tight", h("div.row.spread", rule, reset), slider), matrix),
    card("ROC curve", "The nearer the top left corner, the better. The dot is the threshold.", rocChart),
    card("Precision and recall", `Average precision is ${score(metrics.average_precision)}; by chance, ${score(base)}.`, precisionChart),
    calibrated,
  ];
}

function manyClasses({ per_class: classes }, matrix, rows) {
  const ranked = classes.filter(({ roc }) => roc);
  const curves = (indexes) => rocCurves(indexes.map((index) => line(String(ranked[index].class), ranked[index].roc.fpr, ranked[index].roc.tpr, index)), true);
  const figures = table(
    "Figures by class",
    classes,
    ["Class", (each) => String(each.class)],
    ["Rows", ({ support }) => count(support)],
    ["TPR", ({ tpr }) => percent(tpr)],
    ["FPR", ({ fpr }) => percent(fpr)],
    ["Precision", ({ precision }) => percent(precision)],
    ["AUC", ({ auc }) => score(auc)],
  );
  const hint = "Each class against the rest.";
  const outcomes = card("Outcomes", `On ${rows}.`, matrix);
  outcomes.classList.toggle("wide", classes.length > 5);
  const others = [card("ROC curves", hint, byClasses(ranked.map((each) => each.class), MOST_SERIES, curves)), card("By class", hint, figures)];
  for (const each of others) each.classList.toggle("wide", classes.length > MOST_SERIES);
  return [outcomes, others];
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
    return h("tr", h("th", { scope: "row" }, isPair ? `Actually ${classes[actual]}` : String(classes[actual])), cells);
  });
  const head = h("tr", h("td"), classes.map((label) => h("th", { scope: "col" }, isPair ? `Predicted ${label}` : String(label))));
  const caption = !isPair && h("caption.muted.small", "A row for each actual class, and a column for each predicted one.");
  const grid = h(isPair ? "table.confusion" : "table.confusion.many", { "aria-label": "Confusion matrix" }, caption, h("thead", head), h("tbody", rows));
  return isPair ? grid : scrolling("Confusion matrix", grid);
}
