// Short labels for an axis of numbers, dates, bins or levels.

import { count, instant, level, number } from "./format.js";

function shortNumber(value, digits) {
  const isLong = Math.abs(value) >= 1e4 && Math.abs(value) < 1e15;
  return isLong ? value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: digits }) : number(value, digits);
}

// `spellings` go from the shortest to the most exact. A bin holds its low edge.
const NUMBERS = {
  full: String,
  spellings: [3, 4, 5, 6, 8, 15].map((digits) => (text) => shortNumber(Number(text), digits)),
  bin: (low, high) => (low && high ? `${low} to ${high}` : low ? `≥ ${low}` : `< ${high}`),
};
const DATES = {
  full: instant,
  spellings: [10, 16, 19].map((length) => (text) => text.slice(0, length).replace("T", " ")),
  bin: (low, high) => (low ? `from ${low}` : `before ${high}`),
};

const KINDS = { numbers: NUMBERS, dates: DATES };

const shortestDistinct = (kind, texts) => kind.spellings.find((each) => new Set(texts.map(each)).size === new Set(texts).size) ?? String;

/** The shortest way to write numbers, or dates in days since 1970, that tells these `values` apart. */
export function spelling(values, takes) {
  const kind = KINDS[takes];
  const spell = shortestDistinct(kind, values.map((value) => kind.full(value)));
  return (value) => spell(kind.full(value));
}

/** A note, if a chart has only some of a feature's levels. */
export function someLevels({ features }, name, shown) {
  const feature = features.find((each) => each.name === name);
  const total = feature?.n_levels ?? feature?.levels?.length;
  return total > shown.length && `The ${shown.length} commonest of the ${count(total)} levels of ${name}.`;
}

/** For each value, a `short` label and the `full` one. Levels, codes and `(missing)` stay as they are. */
export function axisLabels(values, takes) {
  const kind = KINDS[takes];
  if (!kind) return values.map((value) => ({ short: level(value), full: level(value) }));
  const endsOf = (value) => (typeof value === "number" ? [kind.full(value)] : value.includes("..") ? value.split("..") : []);
  const spell = shortestDistinct(kind, values.flatMap(endsOf).filter(Boolean));
  return values.map((value) => {
    const ends = endsOf(value);
    if (ends.length === 2) return { short: kind.bin(...ends.map((end) => end && spell(end))), full: NUMBERS.bin(...ends) };
    return ends.length ? { short: spell(ends[0]), full: ends[0] } : { short: value, full: value };
  });
}
