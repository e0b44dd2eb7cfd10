// Tables whose rows each start with a name.

import { h, paged, scrolling } from "./dom.js";
import { pageSize } from "./medium.js";

const ROWS_AT_FIRST = 60;

/** A column is its title, a function from an item to its cell, and the cell's classes, by default those of a number.
 * A column that is false is left out. */
export function table(label, items, [title, nameOf], ...others) {
  const columns = others.filter(Boolean);
  const head = h("tr", h("th", title), columns.map(([text, , classes = ".number"]) => h(classes.includes(".number") ? "th.number" : "th", text)));
  const row = (item) => h("tr", h("th", { scope: "row" }, nameOf(item)), columns.map(([, read, classes = ".number"]) => h(`td${classes}`, read(item))));
  const body = h("tbody");
  const more = paged(body, items, pageSize(ROWS_AT_FIRST), row);
  // Long names may break anywhere, and a browser would then give their column too little room.
  const letters = items.slice(0, ROWS_AT_FIRST).reduce((most, item) => Math.max(most, nameOf(item).length), 0);
  return [scrolling(label, h("table.named", { style: { "--letters": Math.min(letters, 26) } }, h("thead", head), body)), more];
}

/** `pairs` are a name and its value. Those without a value are left out. */
export const facts = (pairs) => h("dl.facts", pairs.filter(([, value]) => value).map(([name, value]) => [h("dt", name), h("dd", value)]));

/** The column of a forest plot, with 0 in its middle. `read` gives an item's value, and then its interval if it has one. */
export function forest(items, read, { title, farthest = Infinity, spell }) {
  const largest = items.flatMap(read).reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  const reach = Math.min(largest, farthest) || 1;
  const place = (value) => 50 + 46 * Math.max(-1, Math.min(1, value / reach));
  function marks(item) {
    const [value, low, high] = read(item);
    const side = value > 0 ? ".up" : "";
    const whisker = low !== undefined && h(`span.whisker${side}`, { style: { left: `${place(low)}%`, right: `${100 - place(high)}%` } });
    return value !== undefined && [whisker, h(`span.dot${side}`, { style: { left: `${place(value)}%` } })];
  }
  const axis = h("div.axis", { "aria-hidden": "true" }, [-reach, 0, reach].map((value) => h("span", spell(value))));
  return [[h("span.unseen", title), axis], marks, ".plot"];
}
