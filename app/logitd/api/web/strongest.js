// The words, or the features of a LIBSVM file, that speak most for each class.

import { card, fill, h, select } from "./dom.js";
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

  const grid = h("div.grid.fit.strongest");
  const picker = strongest.length > MOST_CLASSES && select(strongest.map((each, index) => [index, String(each.class)]), 0, { onchange: draw });
  function draw() {
    fill(grid, (picker ? [strongest[picker.selectedIndex]] : strongest).map(list));
  }
  draw();

  const [title, hint] = isText
    ? [`Strongest words in ${name}`, "The largest coefficients in favour of each class. A word adds only a part of its coefficient to the log-odds, and less in a long text."]
    : ["Strongest features", "What one more unit adds to the log-odds of each class. Features are not standardised, so their scales count."];
  return card(title, hint, picker && h("label.row", "Class", picker), grid);
}
