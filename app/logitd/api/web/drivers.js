// What drove one prediction: its features, and the words of each text.

import { h } from "./dom.js";
import { level } from "./format.js";
import { isLibsvm } from "./kinds.js";
import { movesTable } from "./moves.js";

const MOST_DRIVERS = 8;

/** `index` is that of the class whose log-odds are explained. */
export function drivers(summary, features, { classes, contributions: [parts], words: [words] = [{}] }, index, hasPairs) {
  const texts = new Map(Object.entries(words));
  const label = (name) => [name, " ", !texts.has(name) && name in features && h("span.muted.plain", level(features[name] ?? ""))];
  const moves = Object.entries(parts)
    .map(([name, part]) => [name, Array.isArray(part) ? part[index] : part])
    .sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]))
    .slice(0, MOST_DRIVERS)
    .map(([name, part]) => [label(name), part]);
  const against = (start) => `Log-odds of ${classes[index]}, against ${start}.`;
  const hint = `${against(isLibsvm(summary) ? "a row of zeros" : "the average row")}${hasPairs ? " What a pair adds is split evenly between its two features." : ""}`;
  const isOneText = texts.size === 1 && moves.length === 1; // whose words say it all
  return [
    !isOneText && section("What drove it", hint, moves, "The row has no entry that the model knows."),
    [...texts].map(([name, found]) =>
      section(
        isOneText ? "Words that moved it" : `Words that moved it in ${name}`,
        against("an empty text"),
        found.map(({ word, contribution }) => [h("bdi", word), contribution]),
        features[name].trim() ? "The model knows none of these words." : "There is no text yet.",
      ),
    ),
  ];
}

const section = (title, hint, moves, ifNone) =>
  h("div.stack.tight", h("h3", title), h("p.muted.small", moves.length ? hint : ifNone), moves.length > 0 && movesTable(title, moves));
