// A file's first rows, with what each column was taken for and a menu to overrule that.

import { AS_TYPED } from "./controls.js";
import { fill, h, scrolling, select } from "./dom.js";
import { count, plural } from "./format.js";
import { KINDS, LEFT_OUT, usualUse } from "./uses.js";

const AT_ONCE = 300;
const SEARCH_FROM = 25;
const MOST_PROBLEMS = 5;
const NOTES = { ...LEFT_OUT, text: "free text", sparse: "index:value" };

/** The menus write to `chosen`, a map of name to use. `paint` takes the columns whose menus are overruled. */
export function columnTable(columns, chosen, onChange) {
  const [table, problems] = [h("table.preview"), h("div.stack.tight.slot")];
  const search = h("input", { type: "search", "aria-label": "Find a column", placeholder: "Find a column", ...AS_TYPED, oninput: () => draw(AT_ONCE) });
  const tally = h("span.muted.small", { role: "status" });
  const more = h("button.compact", { type: "button", onclick: () => draw(shown.length + AT_ONCE) }, "Show more");
  let [shown, overruled] = [[], new Map()];

  function draw(most) {
    const found = columns.filter(({ name }) => name.replace(/\s+/g, " ").toLowerCase().includes(search.value.trim().toLowerCase()));
    shown = found.slice(0, most).map((column) => columnView(column, chosen, onChange));
    const rows = shown[0]?.body.map((_, row) => h("tr", shown.map(({ body }) => body[row])));
    fill(table, h("thead", h("tr", shown.map(({ head }) => head))), h("tbody", rows));
    tally.textContent = shown.length < columns.length ? `${count(shown.length)} of ${plural(columns.length, "column")}` : "";
    more.hidden = shown.length === found.length;
    paint(overruled);
  }

  function paint(now) {
    overruled = now;
    for (const view of shown) view.paint(overruled);
    const faulty = columns.filter(({ name, problem }) => problem && !overruled.has(name) && (chosen.get(name) ?? "numeric") === "numeric");
    const rest = faulty.length > MOST_PROBLEMS && h("p.muted.small", `And ${count(faulty.length - MOST_PROBLEMS)} more with a problem.`);
    fill(problems, faulty.slice(0, MOST_PROBLEMS).map(({ problem }) => h("p.notice.error", problem)), rest);
  }

  draw(AT_ONCE);
  const tools = columns.length >= SEARCH_FROM && h("div.row", search, tally, more);
  return { element: h("div.stack", tools, scrolling("First rows", table), problems), paint };
}

function columnView(column, chosen, onChange) {
  const { name, kind, cells } = column;
  const use = () => chosen.get(name) ?? usualUse(column);
  const uses = kind === "sparse" ? { sparse: "Entries" } : { ...KINDS, out: "Leave out" }; // a LIBSVM file has no other feature
  const menu = select(Object.entries(uses), use(), {
    "aria-label": `Use of ${name}`,
    onchange() {
      chosen.set(name, menu.value);
      onChange();
    },
  });
  const role = h("span.fixed");
  const head = h("th", { scope: "col" }, h("span", { title: name }, name), menu, role, h("small", note(column)));
  const body = cells.map((cell) => h("td", cell));
  function paint(overruled) {
    const { label, tone } = overruled.get(name) ?? { tone: use() === "out" ? "unused" : "" };
    [menu.hidden, role.hidden, role.textContent] = [Boolean(label), !label, label];
    for (const cell of [head, ...body]) cell.className = tone;
  }
  return { head, body, paint };
}

function note({ kind, distinct, problem }) {
  if (problem) return "has a problem";
  return NOTES[kind] ?? (distinct === null ? "many values" : plural(distinct, "value"));
}
