// A small table of things that move the log-odds, each with a bar.

import { h } from "./dom.js";
import { change } from "./format.js";

/** `moves` are pairs of a label and a number. A bar of `reach` fills its side. With `oneSided`, none is negative. `up` fixes the colour. */
export function movesTable(description, moves, { reach = Math.max(1, ...moves.map(([, move]) => Math.abs(move))), oneSided = false, up = null } = {}) {
  const [zero, room] = oneSided ? [0, 96] : [50, 48];
  const rows = moves.map(([label, move]) => {
    const width = (room * Math.abs(move)) / reach;
    const bar = h((up ?? move > 0) ? "span.bar.up" : "span.bar", { style: { left: `${move > 0 ? zero : zero - width}%`, width: `${width}%` } });
    return h("tr", h("th", { scope: "row" }, label), h("td.plot", bar), h("td.number", change(move)));
  });
  return h(oneSided ? "table.small.onesided" : "table.small", { "aria-label": description }, h("tbody", rows));
}
