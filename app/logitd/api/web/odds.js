// The table of coefficients as a paper gives it: odds ratios with a forest plot, joint tests and marginal effects.

import { card, h } from "./dom.js";
import { fixed, level, nearOne, number, plural, pValue, sentences } from "./format.js";
import { hasText, isAdditive, isOrdinal, isScorecard, outputsOf, subjectOf } from "./kinds.js";
import { stepsOf } from "./steps.js";
import { forest, table } from "./tables.js";

const FARTHEST = Math.log(1000); // in the plot, or one huge ratio would crush the others
const INFERENCE = {
  wald: "Lines are 95% Wald intervals.",
  laplace: "Lines are approximate 95% intervals, given the penalty.",
};

/** `features` are those of /effects. From a table's name and lines, `actions` gives what goes under it. */
export function oddsCards(summary, coefficients, features, actions = () => null) {
  const { terms, tests, marginal_effects: marginal } = coefficients;
  const stepOf = stepsOf(features);
  const [constants, slopes] = [terms.filter(isConstant), terms.filter((line) => !isConstant(line) && !isReference(line))];
  return [
    card(
      slopes.length ? "Odds ratios" : "Constant terms",
      slopes.length > 0 && aboutRatios(summary, coefficients),
      slopes.length > 0 && ratioTable(summary, coefficients, slopes, stepOf),
      constants.length > 0 && constantTable(summary, constants),
      aboutFit(coefficients),
      actions("coefficients", terms),
    ),
    tests?.length > 0 && testsCard(tests, actions("tests", tests)),
    marginal?.length > 0 && marginalCard(summary, coefficients, stepOf, actions("marginal-effects", marginal)),
  ];
}

/** Where a term's ratio is not its feature's effect. */
export function caveat(summary) {
  if (isAdditive(summary)) return "This model spreads a feature's effect over a slope, bins and cells of pairs, so one term's ratio says little by itself. The charts above add them up.";
  if (isScorecard(summary)) return "A bin has no reference: divide one bin's ratio by another's of the same feature to compare them. The scorecard says the same in points.";
  if (hasText(summary)) return "Each word and pair of words is a term, so the table can be long. A word's value in a text is a fraction, and it moves the odds by less than its ratio.";
  return null;
}

const isConstant = ({ term }) => /^\((intercept|cut \d+)\)$/.test(term);
const isReference = ({ term, reference, odds_ratio }) => odds_ratio === 1 && term.endsWith(`=${reference}`);
const change = ({ reference, step }) => (reference === undefined ? step.label && `per ${step.label}` : `from ${level(reference)}`);
const changeColumn = (lines) => lines.some(change) && ["Change", change, ".label.muted"];
const figure = (value, digits = 3) => number(value, digits, true);
const classColumn = (summary, title) => outputsOf(summary).length > 1 && [title, (line) => String(line.class), ".label"];

function aboutRatios(summary, { inference, reason, errors, clusters, rows }) {
  const { interactions, offset_column: offset } = summary.params;
  return sentences(
    caveat(summary),
    `The factor by which one more step, or a level in place of its reference, multiplies the odds of ${subjectOf(summary, "a class")}. From ${plural(rows, "row")}.`,
    interactions?.length > 0 && "Where a feature is in an interaction, its own ratio holds with the other feature at 0 or at its reference.",
    offset && `${offset} is an offset: its coefficient is fixed at 1.`,
    "The upright line is 1: no effect.",
    INFERENCE[inference],
    reason,
    { robust: "Standard errors are robust.", clustered: `Standard errors are clustered, in ${plural(clusters ?? 0, "group")}.` }[errors],
  );
}

function aboutFit({ deviance, null_deviance, aic, terms }) {
  const figures = `Deviance ${fixed(deviance, 1)}, against ${fixed(null_deviance, 1)} with no features.`;
  const inflation = terms.some(({ vif }) => vif != null) && "VIF is how many times the other terms inflate a term's variance.";
  return h("p.muted.small", sentences(figures, aic != null && `AIC ${fixed(aic, 1)}.`, inflation));
}

/** An interval, with more digits where its ends would otherwise read the same. */
function range(low, high, spell) {
  const spellings = [spell, ...[4, 5, 6, 8].map((digits) => (value) => figure(value, digits))];
  const distinct = spellings.find((each) => each(low) !== each(high)) ?? spell;
  return `${distinct(low)} to ${distinct(high)}`;
}

function ratioTable(summary, { inference, against }, terms, stepOf) {
  const lines = terms.map((line) => {
    const step = stepOf(line);
    return { ...line, step, logs: logRatios(line).map((log) => log * step.size) };
  });
  const place = (line) => 2 * summary.classes.indexOf(line.class) + Boolean(line.step.isProduct); // products follow their factors
  lines.sort((a, b) => place(a) - place(b));
  const spell = (value) => nearOne(value, true);
  const ratio = (log) => (Math.abs(log) > 700 ? (log > 0 ? ">1e+300" : "<1e-300") : spell(Math.exp(log)));
  const interval = ({ logs: [, low, high] }) => (low === undefined ? "–" : Math.max(-low, high) > 700 ? `${ratio(low)} to ${ratio(high)}` : range(Math.exp(low), Math.exp(high), spell));
  return table(
    "Odds ratios",
    lines,
    ["Term", ({ term }) => term],
    changeColumn(lines),
    classColumn(summary, `Against ${against}`),
    forest(lines, ({ logs }) => logs, { title: "Forest plot", farthest: FARTHEST, spell: (log) => number(Math.exp(log), Math.abs(log) < 0.3 ? 3 : 2) }),
    ["Odds ratio", ({ logs }) => ratio(logs[0])],
    inference !== "none" && ["95% interval", interval, ".number.muted"],
    inference === "wald" && ["p", ({ p_value }) => pValue(p_value)],
    lines.some(({ vif }) => vif != null) && ["VIF", ({ vif }) => fixed(vif, 2)],
  );
}

/** Of the ratio, and of its interval if it has one. Per unit a ratio may overflow where per step it does not. */
function logRatios(line) {
  if (!("reference" in line)) return line.ci_low === null ? [line.estimate] : [line.estimate, line.ci_low, line.ci_high];
  const ratios = line.odds_ratio_low === null ? [line.odds_ratio] : [line.odds_ratio, line.odds_ratio_low, line.odds_ratio_high];
  return ratios.map((ratio) => Math.log(ratio ?? Infinity));
}

function constantTable(summary, lines) {
  const between = (index) => `${summary.classes[index]} and ${summary.classes[index + 1]}`;
  const spell = (value) => figure(value, 4);
  return table(
    "Constant terms",
    lines,
    ["Constant", ({ term }) => term],
    isOrdinal(summary) && ["Between", (line) => between(lines.indexOf(line)), ".muted"],
    classColumn(summary, "Class"),
    ["Log-odds", ({ estimate }) => spell(estimate)],
    lines.some(({ ci_low }) => ci_low !== null) && ["95% interval", ({ ci_low, ci_high }) => (ci_low === null ? "–" : range(ci_low, ci_high, spell)), ".number.muted"],
  );
}

const testsCard = (tests, actions) =>
  card(
    "Joint tests",
    "Wald's test that all of a feature's terms, or an interaction's, are zero.",
    table("Joint tests", tests, ["Feature", ({ feature }) => feature], ["Chi-squared", ({ chi2 }) => fixed(chi2, 2)], ["Degrees of freedom", ({ df }) => String(df)], ["p", ({ p_value }) => pValue(p_value)]),
    actions,
  );

function marginalCard(summary, { marginal_effects: effects, averaged_rows, terms }, stepOf, actions) {
  const references = new Map(terms.map(({ term, reference }) => [term, reference]));
  const lines = effects.map(({ effect, ci_low, ci_high, ...line }) => {
    const step = stepOf(line);
    return { ...line, step, reference: references.get(line.term), points: [effect, ci_low, ci_high].filter((value) => value !== null).map((value) => 100 * value * step.size) };
  });
  const outcome = summary.positive === null ? "each class" : subjectOf(summary);
  return card(
    "Marginal effects",
    `How many percentage points one more step, or a level in place of its reference, adds to the probability of ${outcome}, averaged over ${plural(averaged_rows, "row")}.`,
    table(
      "Marginal effects",
      lines,
      ["Term", ({ term }) => term],
      changeColumn(lines),
      summary.positive === null && ["Class", (line) => String(line.class), ".label"],
      forest(lines, ({ points }) => points, { title: "Forest plot", spell: (value) => number(value, 2) }),
      ["Percentage points", ({ points }) => figure(points[0])],
      ["95% interval", ({ points: [, low, high] }) => (low === undefined ? "–" : range(low, high, figure)), ".number.muted"],
    ),
    actions,
  );
}
