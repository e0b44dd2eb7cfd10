// From a dropped file to a trained model.

import { form, json } from "./api.js";
import { columnTable } from "./columns.js";
import { attempt, card, field, fill, h, notices, select, slot } from "./dom.js";
import { plural } from "./format.js";
import { progressBar, trainAndOpen } from "./job.js";
import { settings } from "./settings.js";

const READING = ["header", "delimiter", "decimal", "encoding", "missing", "merge_levels"];
const DELIMITERS = { ",": "commas", ";": "semicolons", "\t": "tabs", " ": "spaces", "|": "bars" };

let page = null;

/** Built once, so that the file and the settings are still there for another try. */
export const trainPage = () => (page ??= build());

function build() {
  let file, columns, reading;
  const [problems, preview, progress] = [slot(), slot(), slot()];
  const target = h("select", { required: true, onchange: () => columns.setTarget(target.value) });
  const name = h("input", { required: true, autocapitalize: "off", spellcheck: "false" });
  const more = settings((changed) => READING.includes(changed) && read());
  const button = h("button.primary", "Train");
  const choices = h(
    "form.card.stack",
    { hidden: true, onsubmit: submit },
    h("div.grid.fit", field("Column to predict", target), field("Model name", name, "Training under the same name adds a version.")),
    more.element,
    problems,
    button,
    progress,
  );
  const drop = dropZone((chosen) => {
    file = chosen;
    name.value = file.name.replace(/(\.\w+)?(\.gz)?$/, "").replace(/[^\w.-]+/g, "-").replace(/^[_.-]+|-+$/g, "").slice(0, 64) || "default";
    more.reset();
    columns = null;
    read();
  });

  function read() {
    reading?.abort();
    const { signal } = (reading = new AbortController());
    button.disabled = true;
    fill(problems);
    return attempt(preview, async () => {
      const bar = progressBar(preview, "Reading the file");
      const fields = [["file", file], ...more.values().filter(([key]) => READING.includes(key))];
      const seen = await json("POST", "preview", form(fields), { signal, onUpload: bar.set }).finally(() => (choices.hidden = false));
      const options = seen.columns.map((column) => [column.name, column.distinct ? `${column.name} (${plural(column.distinct, "value")})` : column.name]);
      const kept = columns && options.some(([column]) => column === target.value) ? target.value : null;
      fill(target, [...select([["", "Choose a column"], ...options]).children]).value = kept ?? seen.target ?? "";
      columns = columnTable(seen.columns, target.value, columns?.overruled());
      fill(preview, card("How the file was read", describe(seen), notices(seen.warnings), columns.element));
      button.disabled = false;
    });
  }

  function submit(event) {
    event.preventDefault();
    const chosen = new Map(more.values());
    const fields = [["file", file], ["target", target.value], ["name", name.value], ...new Map([...chosen, ...columns.fields(chosen.get("columns"))])];
    trainAndOpen(fields, { button, progress, problems });
  }

  const intro = h("div.stack.tight", h("h1", "Train a model"), h("p.muted", "Give it a table with one row per example, and choose the column to predict."));
  return h("div.stack", intro, drop, preview, choices);
}

function dropZone(onFile) {
  const [title, hint] = [h("strong", "Drop a CSV here, or choose a file"), h("span.muted", "Excel, Parquet, LIBSVM and gzip work too.")];
  const input = h("input", { type: "file", onchange: () => take(input.files[0]) });
  const zone = h("label.drop", input, title, hint);
  function take(file) {
    if (!file) return;
    zone.classList.add("filled");
    fill(title, file.name);
    fill(hint, "Drop or choose another file");
    input.value = ""; // so that the same file can be chosen again once it is corrected
    onFile(file);
  }
  // Anywhere on the page, since a near miss would make the browser open the file.
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      if (!zone.isConnected || (event.target !== input && event.target.type === "file")) return;
      event.preventDefault();
      zone.classList.toggle("over", type === "dragover");
      if (type === "drop") take(event.dataTransfer.files[0]);
    });
  }
  return zone;
}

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
