// From a dropped file to a trained model.

import { form, json } from "./api.js";
import { columnTable } from "./columns.js";
import { schemas } from "./controls.js";
import { announce, card, failure, field, fill, h, notices, slot } from "./dom.js";
import { dropZone } from "./drop.js";
import { plural } from "./format.js";
import { progressBar, trainAndOpen } from "./job.js";
import { nameField } from "./naming.js";
import { perColumnSettings } from "./percolumn.js";
import { columnMenu, trainingSettings } from "./settings.js";
import { combine, mergeColumns } from "./uses.js";

const DELIMITERS = { ",": "commas", ";": "semicolons", "\t": "tabs", " ": "spaces", "|": "bars" };

let page = null;

/** Built once, so that the file and the settings are still there for another try. */
export async function trainPage(models) {
  const schema = await schemas();
  page ??= build(schema);
  page.name.update({ models });
  return page.element;
}

function build(schema) {
  const changesReading = (name) => [...schema.file, "missing", "merge_levels"].includes(name);
  const chosen = new Map(); // column to the use that its menu was set to
  let data = null; // the `field`, `value` and `name` of what is to be trained on
  let earlier = null; // the `name` and `columns` of the last data that could be read
  let shown = null; // the `columns` and their `table`, unless the latest reading failed
  let [reading, naming, abandon] = [null, null, null];

  const [preview, problems, progress, changed] = [slot(), slot(), slot(), h("div.row.slot")];
  const target = columnMenu("Choose a column", { required: true, onchange: paint }, ({ name, distinct }) => (distinct ? `${name} (${plural(distinct, "value")})` : name));
  const name = nameField(schema.training.name);
  const perColumn = perColumnSettings(schema.column, onChange);
  const more = trainingSettings(schema, perColumn.elements, onChange);
  const button = h("button.primary", "Train");
  const choices = h(
    "form.card.stack",
    { hidden: true, novalidate: true, onsubmit: submit },
    h("div.grid.fit", field("Column to predict", target.element), name.element),
    name.notice,
    more.element,
    changed,
    problems,
    h("div.action", button, progress),
  );

  const combined = () => combine(shown.columns, new Map([["target", target.element.value], ...more.values()]), chosen, perColumn.values());

  function take(field, value, label) {
    if (label !== data?.name) naming = name.propose(label, false);
    data = { field, value, name: label };
    shown = null;
    fill(problems);
    reading = read();
  }

  async function onChange(setting) {
    if (changesReading(setting)) reading = read();
    await clickToEnd();
    paint();
  }

  async function read() {
    abandon?.abort();
    const { signal } = (abandon = new AbortController());
    const markers = [...perColumn.values()].map(([column, { missing }]) => [column, { missing }]);
    const fields = [[data.field, data.value], ["columns", mergeColumns(markers)], ...more.values().filter(([key]) => changesReading(key))];
    await clickToEnd();
    preview.ariaBusy = true;
    const onUpload = shown ? null : progressBar(preview, "Reading the file").set;
    const seen = await json("POST", "preview", form(fields), { signal, onUpload }).catch((error) => error);
    await clickToEnd();
    if (signal.aborted) return;
    [preview.ariaBusy, choices.hidden] = [false, false];
    if (seen instanceof Error) refuse(seen);
    else if (isAnotherTable(earlier, data.name, seen.columns)) startAfresh(seen);
    else show(seen);
  }

  function show(seen) {
    const { columns } = seen;
    earlier = { name: data.name, columns };
    target.offer(columns);
    target.element.value ||= seen.target ?? "";
    more.setColumns(columns);
    perColumn.setColumns(columns);
    shown = { columns, table: columnTable(columns, chosen, paint) };
    fill(preview, card("How the file was read", describe(seen), notices(seen.warnings), shown.table.element));
    paint();
  }

  /** The choices are kept out of sight, for when the file can be read. */
  function refuse(error) {
    shown = null;
    paint();
    announce(preview, failure(error), more.remedies(error));
  }

  function startAfresh(seen) {
    [earlier, target.element.value] = [null, ""];
    naming = name.propose(data.name, true);
    chosen.clear();
    if (!resetSettings()) show(seen);
  }

  /** Whether the file is being read again, since the settings bore on that. */
  function resetSettings() {
    const mustRead = more.values().some(([key]) => changesReading(key)) || perColumn.described().length > 0;
    more.reset();
    perColumn.reset();
    if (mustRead) reading = read();
    paint();
    return mustRead;
  }

  function paint() {
    const given = more.values();
    const pairs = [...given, ...perColumn.described()].map(([key, value]) => h("code", `${key}=${value.name ?? value}`));
    fill(changed, pairs, pairs.length > 0 && h("button.compact", { type: "button", onclick: resetSettings }, "Reset"));
    name.update({ activate: new Map(given).get("activate") ?? "auto" });
    choices.classList.toggle("unread", !shown);
    shown?.table.paint(combined().overruled);
  }

  function submit(event) {
    event.preventDefault();
    trainAndOpen(prepare, { button, progress, problems, remedies: more.remedies });
  }

  async function prepare() {
    if (!shown && preview.ariaBusy !== "true") reading = read(); // the fault may have passed
    for (let awaited; awaited !== reading; ) await (awaited = reading);
    await naming;
    const isReady = (await name.isAsShown()) && shown && choices.reportValidity();
    return isReady && new Map([[data.field, data.value], ["name", name.value()], ...combined().fields]);
  }

  const intro = h("div.stack.tight", h("h1", "Train a model"), h("p.muted", "Give it a table with one row per example, and choose the column to predict."));
  return { name, element: h("div.stack", intro, dropZone(schema.has_data_root && schema.training.source, take), preview, choices) };
}

/** A file of the same name is a corrected one, and so is one that has most of the same columns. */
function isAnotherTable(earlier, name, columns) {
  if (!earlier || earlier.name === name) return false;
  const known = new Set(earlier.columns.map((column) => column.name));
  return 2 * columns.filter((column) => known.has(column.name)).length <= Math.max(known.size, columns.length);
}

// Pressing a button takes the focus from a setting, which is then applied. Were the page to change under the
// pointer before its release, the click would miss.
let pressed = null;
const clickToEnd = () => pressed;
addEventListener("pointerdown", ({ target }) => {
  if (!target.closest("button, summary, a")) return;
  pressed = new Promise((resolve) => {
    for (const type of ["pointerup", "pointercancel", "contextmenu"]) addEventListener(type, () => setTimeout(resolve), { once: true });
  });
});

function describe({ rows, complete, columns, input }) {
  const parts = [
    `${complete ? "" : "The first "}${plural(rows, "row")} and ${plural(columns.length, "column")}`,
    input.delimiter ? `separated by ${DELIMITERS[input.delimiter] ?? input.delimiter}` : input.format,
    !input.header && "no header",
    input.decimal === "," && "decimal comma",
    input.encoding?.toUpperCase(),
  ];
  return parts.filter(Boolean).join(" · ");
}
