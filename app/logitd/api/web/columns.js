// A file's first rows, with what each column was taken for and a way to overrule that.

import { h, scrolling, select } from "./dom.js";
import { plural } from "./format.js";

const MOST_COLUMNS = 300;
const USES = { numeric: "Number", categorical: "Category", date: "Date", text: "Text", sparse: "Entries", out: "Leave out" };
const LEFT_OUT = { date: "dates", identifier: "an identifier", constant: "constant", empty: "empty" };
const OF_WORDS = ["categorical", "identifier", "text"];
const NOTES = { ...LEFT_OUT, text: "free text", sparse: "index:value" };

/** `overruled` maps names to uses, from an earlier reading of the same file. */
export function columnTable(described, firstTarget, overruled = new Map()) {
  const columns = described.map((column) => {
    const usual = column.kind in LEFT_OUT ? "out" : (column.kind ?? "numeric");
    return { ...column, usual, use: overruled.get(column.name) ?? usual };
  });
  const shown = columns.slice(0, MOST_COLUMNS);
  let target = firstTarget;

  for (const column of shown) {
    const offered = usesOf(column);
    column.picker = select(Object.entries(USES).filter(([use]) => offered.has(use)), column.use, {
      "aria-label": `Use of ${column.name}`,
      onchange() {
        column.use = column.picker.value;
        paint();
      },
    });
    column.role = select([["", "Predict this"]], "", { disabled: true, "aria-label": `${column.name} is the target` });
    column.head = h("th", { scope: "col" }, h("span", { title: column.name }, column.name), column.picker, column.role, h("small", note(column)));
    column.body = column.cells.map((cell) => h("td", cell));
    column.alert = column.problem && h("p.notice.error", column.problem);
  }

  function paint() {
    for (const { name, use, usual, picker, role, head, body, alert } of shown) {
      [picker.hidden, role.hidden] = [name === target, name !== target];
      for (const cell of [head, ...body]) cell.className = name === target ? "target" : use === "out" ? "unused" : "";
      if (alert) alert.hidden = use !== usual || name === target;
    }
  }
  paint();

  const rows = shown[0].body.map((_, row) => h("tr", shown.map(({ body }) => body[row])));
  const table = h("table.preview", h("thead", h("tr", shown.map(({ head }) => head))), h("tbody", rows));
  const rest = columns.length > MOST_COLUMNS && h("p.muted.small", `And ${plural(columns.length - MOST_COLUMNS, "more column")}.`);
  return {
    element: h("div.stack", scrolling("First rows", table), rest, shown.map(({ alert }) => alert)),
    setTarget(name) {
      target = name;
      paint();
    },
    overruled: () => new Map(columns.filter(({ use, usual }) => use !== usual).map(({ name, use }) => [name, use])),
    /** Only what differs from the service's own choice. `typed` is the setting `columns`, which this adds to. */
    fields(typed = "") {
      const others = columns.filter(({ name }) => name !== target);
      const changed = others.filter(({ use, usual }) => use !== usual);
      const selection = changed.some(({ usual }) => usual === "out")
        ? ["features", others.filter(({ use }) => use !== "out")]
        : ["exclude", changed.filter(({ use }) => use === "out")];
      const commaList = (chosen) => chosen.map(({ name }) => `"${name.replaceAll('"', '""')}"`).join(",");
      const isOfText = ({ use, usual }) => use !== "out" && [use, usual].includes("text");
      const lists = [selection, ["categorical", changed.filter((column) => column.use === "categorical" && !isOfText(column))]];
      return [...lists.map(([key, chosen]) => [key, commaList(chosen)]), ["columns", withKinds(typed, changed.filter(isOfText))]];
    },
  };
}

function usesOf({ kind, usual, use }) {
  if (kind === "sparse") return new Set([usual]); // a LIBSVM file has no other feature
  return new Set([kind === "date" ? "date" : usual, use, "categorical", OF_WORDS.includes(kind) && "text", "out"]);
}

/** What was typed wins. If it is no JSON object, it is left for the service to refuse. */
function withKinds(typed, columns) {
  if (!columns.length) return typed;
  try {
    const settings = JSON.parse(typed.trim() || "{}");
    if (Object.getPrototypeOf(settings) !== Object.prototype) return typed;
    const kinds = columns.map(({ name, use }) => {
      const own = Object.hasOwn(settings, name) ? settings[name] : {};
      return [name, typeof own === "string" ? own : { kind: use, ...own }];
    });
    return JSON.stringify({ ...settings, ...Object.fromEntries(kinds) });
  } catch {
    return typed;
  }
}

function note({ kind, distinct, problem }) {
  if (problem) return "has a problem";
  return NOTES[kind] ?? (distinct === null ? "many values" : plural(distinct, "value"));
}
