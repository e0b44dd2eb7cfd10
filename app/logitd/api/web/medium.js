// What differs between the page and the exported report, which cannot ask the service and is made to be printed.

import { fill, h, select, slot } from "./dom.js";

export const onPaper = document.documentElement.classList.contains("paper");

/** How many items a list shows at first. Paper has no button for more. */
export const pageSize = (size) => (onPaper ? Infinity : size);

/** Draws `size` of the classes at a time, with a menu if there are more. `draw` gets their indexes. */
export function byClasses(labels, size, draw) {
  const indexes = [...labels.keys()];
  if (labels.length <= size) return draw(indexes);
  const groups = indexes.filter((index) => index % size === 0).map((start) => indexes.slice(start, start + size));
  const name = (group) => (group.length > 1 ? `${labels[group[0]]} to ${labels[group.at(-1)]}` : String(labels[group[0]]));
  const place = slot();
  const picker = select(groups.map((group, index) => [index, name(group)]), 0, { onchange: () => fill(place, draw(groups[picker.selectedIndex])) });
  const count = size > 1 && h("span.muted.small", `${size} at a time, of ${labels.length}`);
  return [h("div.row", h("label.row", size > 1 ? "Classes" : "Class", picker), count), fill(place, draw(groups[0]))];
}
