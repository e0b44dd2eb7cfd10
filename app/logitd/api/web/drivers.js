// What drove one prediction: its features, and the words of each text.

import { h } from "./dom.js";
import { level, sentences } from "./format.js";
import { isLibsvm, outcomeOf, subjectOf } from "./kinds.js";
import { movesTable } from "./moves.js";

const MOST_DRIVERS = 8;

/** `index` is that of the class whose log-odds are explained. */
export function drivers(summary, features, { classes, contributions: [parts], words: [words] = [{}], reasons: [reasons] = [[]] }, index, hasPairs) {
  const texts = new Map(Object.entries(words));
  const label = (name) => [name, " ", !texts.has(name) && name in features && h("span.muted.plain", level(features[name] ?? ""))];
  const moves = Object.entries(parts)
    .map(([name, part]) => [name, Array.isArray(part) ? part[index] : part])
    .sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]))
    .slice(0, MOST_DRIVERS)
    .map(([name, part]) => [label(name), part]);
  const subject = subjectOf(summary, outcomeOf(summary, classes[index]));
  const against = (start) => `Log-odds of ${subject}, against ${start}.`;
  const total = Object.keys(parts).length;
  const hint = sentences(
    against(isLibsvm(summary) ? "a row of zeros" : "the average row"),
    total > MOST_DRIVERS && `The ${MOST_DRIVERS} largest of ${total}.`,
    hasPairs && "What a pair adds is split evenly between its two features.",
  );
  const reason = ({ feature, value }) => h("li", h("bdi", feature), " ", h("bdi.muted", value === null ? "(missing)" : level(value)));
  const isOneText = texts.size === 1 && moves.length === 1; // whose words say it all
  return [
    reasons.length > 0 && h("div.stack.tight", h("h3", `Reasons for ${subject}`), h("ol.small", { "aria-label": "Reasons" }, reasons.map(reason))),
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
