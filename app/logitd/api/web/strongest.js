// The words, or the features of a LIBSVM file, that speak most for each class.

import { card, h } from "./dom.js";
import { byClasses, onPaper } from "./medium.js";
import { movesTable } from "./moves.js";

const MOST_CLASSES = 6; // side by side; among more, one is chosen

export function strongestCard({ positive }, { name, takes, strongest }) {
  const isText = takes === "text";
  // One scale for all, so that a weak class looks weak.
  const reach = strongest.reduce((most, { coefficients }) => Math.max(most, ...coefficients), 0);
  function list({ class: label, terms, coefficients }) {
    const moves = terms.map((term, index) => [h("bdi", term), coefficients[index]]);
    const table = movesTable(`Strongest for ${label}`, moves, { reach, oneSided: true, up: positive === null || label === positive });
    return h("figure", h("h3", `For ${label}`), moves.length ? table : h("p.muted.small", "Nothing speaks for this class."));
  }

  const draw = (indexes) => h("div.grid.fit.strongest", indexes.map((index) => list(strongest[index])));
  const size = onPaper || strongest.length <= MOST_CLASSES ? strongest.length : 1;

  const [title, hint] = isText
    ? [`Strongest words in ${name}`, "The largest coefficients in favour of each class. A word adds only a part of its coefficient to the log-odds, and less in a long text."]
    : ["Strongest features", "What one more unit adds to the log-odds of each class. Features are not standardised, so their scales count."];
  return card(title, hint, byClasses(strongest.map((each) => each.class), size, draw));
}
