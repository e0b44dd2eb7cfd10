// The controls of the Predict form, and the row that they hold.

import { field, h, select } from "./dom.js";
import { day, level, minute, sentences } from "./format.js";
import { isLibsvm } from "./kinds.js";

const MOST_OPTIONS = 500;

const typed = new Map(); // by model and feature, so that a row outlives a change of tab or version

/** The control, holding what was last typed for this feature if it can. */
function remembering(control, ...key) {
  const [id, usual] = [JSON.stringify(key), control.value];
  control.addEventListener("input", () => typed.set(id, control.value));
  if (typed.has(id)) control.value = typed.get(id);
  if (typed.has(id) && control.value !== typed.get(id)) {
    if (control.options) control.add(new Option(`${level(typed.get(id))} (new to this version)`, typed.get(id), false, true));
    else control.value = usual;
  }
  return control;
}

export function forgetRow({ name }) {
  for (const id of typed.keys()) if (JSON.parse(id)[0] === name) typed.delete(id);
}

/** `read` gives the request's `features`, or throws if it cannot. */
export function rowInputs(summary, effects) {
  if (isLibsvm(summary)) return entriesInput(summary, effects[0]);
  const described = new Map(effects.map((effect) => [effect.name, effect]));
  const inputs = summary.features.map((feature) => [described.get(feature.name), remembering(input(feature, described.get(feature.name)), summary.name, feature.name)]);
  const hints = [
    effects.some(({ takes }) => takes !== "text") && "Filled with typical values. An empty box is a missing value.",
    effects.some(({ takes }) => takes === "text") && "Type or paste a text.",
  ];
  return {
    hint: sentences(...hints),
    fields: inputs.map(([{ name }, control]) => field(name, control, control.type === "datetime-local" && "In UTC")),
    read: () => Object.fromEntries(inputs.map(([effect, control]) => [effect.name, valueOf(effect, control.value)])),
  };
}

function input({ levels, n_levels }, { takes, typical, cycles }) {
  if (takes === "text") return h("textarea", { rows: 5, dir: "auto" });
  if (takes === "dates") {
    const hasTime = !Number.isInteger(typical) || cycles.some(({ name }) => name.startsWith("hour("));
    return h("input", hasTime ? { type: "datetime-local", value: minute(typical) } : { type: "date", value: day(typical) });
  }
  if (takes === "numbers") return h("input", { type: "text", value: typical });
  return n_levels || levels.length > MOST_OPTIONS ? h("input", { value: typical }) : select(levels.map((each) => [each, level(each)]), typical);
}

function valueOf({ takes }, text) {
  if (takes !== "numbers") return text;
  return text.trim() ? numberOf(text) : null;
}

/** Any other spelling of a number is left for the service to read, or to refuse. */
const numberOf = (text) => (/^\s*-?\d*\.?\d+(e[-+]?\d+)?\s*$/i.test(text) && isFinite(text) ? Number(text) : text);

function entriesInput({ name }, { strongest }) {
  const example = new Set(strongest.slice(0, 2).flatMap(({ terms }) => terms.slice(0, 1)).map((term) => `${term.slice(1)}:1`));
  const box = h("textarea", { rows: 3, placeholder: "3:0.5 17:1", autocapitalize: "off", spellcheck: "false" }, [...example].join(" "));
  return { hint: "Write index:value, as in the file, without the label. A feature that is absent is 0.", fields: field("Entries", remembering(box, name)), read: () => entriesOf(box.value) };
}

/** From "3:0.5 17:1" to {x3: 0.5, x17: 1}. */
function entriesOf(line) {
  const row = {};
  for (const entry of line.replace(/#.*/g, "").split(/\s+/).filter((each) => each && !each.startsWith("qid:"))) {
    const [, index, value] = entry.match(/^x?0*(\d+):(.+)$/) ?? [];
    if (!index) throw new Error(`'${entry}' is not an entry. Write an index, a colon and a value, such as 3:0.5.`);
    if (`x${index}` in row) throw new Error(`The index ${index} is there twice. Keep one.`);
    row[`x${index}`] = numberOf(value);
  }
  return row;
}
