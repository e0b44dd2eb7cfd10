// The step of a column that an odds ratio is shown for. Per unit, that of an income would read as 1.

import { number } from "./format.js";

const PERIODS = [[365, "year"], [30, "30 days"], [7, "week"], [1, "day"], [1 / 24, "hour"]];
const UNIT = { size: 1, label: "" };

/** From the features of /effects, a function that gives a term's step: its `size` in the term's units, a `label`, and `isProduct`. */
export function stepsOf(features) {
  const measured = features.filter(({ takes }) => takes === "numbers" || takes === "dates");
  const steps = new Map(measured.map((feature) => [feature.name, stepOf(feature)]));
  const leveled = features.filter(({ takes }) => takes === "levels").map(({ name }) => `${name}=`);

  /** A product such as `age:sex=male` moves by the steps of its numbers. A name may hold a colon too. */
  function ofProduct(term) {
    if (steps.has(term)) return steps.get(term);
    for (const { index } of term.matchAll(/:/g)) {
      const factors = [term.slice(0, index), term.slice(index + 1)];
      if (!factors.every((factor) => steps.has(factor) || leveled.some((start) => factor.startsWith(start)))) continue;
      const [first, second] = factors.map((factor) => steps.get(factor) ?? UNIT);
      return { size: first.size * second.size, label: [first.label, second.label].filter(Boolean).join(" × "), isProduct: true };
    }
    return UNIT;
  }
  return (line) => ("reference" in line ? UNIT : ofProduct(line.term));
}

/** The largest round step that fits twice into the usual values. Whole numbers move by at least 1. */
function stepOf({ takes, values }) {
  const outer = Math.floor(values.length / 10); // a curve's values reach into its tails
  const half = (values.at(-1 - outer) - values[outer]) / 2;
  if (takes === "dates") {
    const [size, label] = PERIODS.find(([days]) => days <= half) ?? PERIODS.at(-1);
    return { size, label };
  }
  const round = Number(`1e${Math.floor(Math.log10(half || 1))}`);
  // Two values that far apart are those of a flag, or of a column that is nearly always the same.
  const isWhole = values.every(Number.isInteger) || (values.length === 2 && half >= 0.5);
  const size = isWhole ? Math.max(round, 1) : round;
  return { size, label: number(size) };
}
