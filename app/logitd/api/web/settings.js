// The further settings of a training, and of reading a file. They come from the service's schema, so none can be missing.

import { control, schemas, setting } from "./controls.js";
import { attempt, fill, h, select, slot } from "./dom.js";

const ELSEWHERE = ["source", "name", "target"];
const TEST_FILE = { format: "binary", description: "Labelled rows to measure on, instead of `test_size`." };
const FILE_GROUP = "Reading the file";
const COLUMN_GROUP = "One column";
// A field that no group lists comes last, under "Other".
const GROUPS = {
  "The outcome": ["positive", "order", "trials_column", "multi_class"],
  "Curves, pairs and scorecards": ["expand", "interactions", "points", "clip"],
  "Penalty": ["penalty", "C", "l1_ratio", "folds", "standardize", "fit_intercept"],
  "Study design": ["weight_column", "offset_column", "group_column", "errors", "reference"],
  "Measuring": ["test_size", "test_file", "time_column", "shuffle", "seed", "refit"],
  "Rare classes": ["threshold", "cost_fp", "cost_fn", "class_weight", "resample"],
  "Gaps": ["missing", "incomplete"],
  "Columns": ["exclude", "features", "categorical", "merge_levels", "columns"],
  [COLUMN_GROUP]: [],
  [FILE_GROUP]: [],
  "Solver": ["solver", "max_iter", "tol", "learning_rate", "batch_size", "init", "warm_start"],
  "Going live": ["activate"],
};

/** Whether a field gives one column a role, as `weight_column` does. */
export const isRole = (name) => name.endsWith("_column");

/** `perColumn` are the elements in which one column's settings are edited. */
export function trainingSettings({ training, file }, perColumn, onChange) {
  const offered = { ...training, test_file: TEST_FILE };
  const groups = { ...GROUPS, [FILE_GROUP]: file };
  const placed = [...ELSEWHERE, ...Object.values(groups).flat()];
  groups.Other = Object.keys(offered).filter((name) => !placed.includes(name));

  const roles = new Map(Object.keys(offered).filter(isRole).map((name) => [name, columnMenu("None", { name })]));
  const one = (name) => setting(name, offered[name], roles.get(name)?.element ?? control(offered[name], { name }));
  const sections = Object.entries(groups).flatMap(([title, names]) => {
    const content = title === COLUMN_GROUP ? perColumn : names.filter((name) => name in offered).map(one);
    return content.length ? h("fieldset", h("legend", title), h("div.grid.settings", content)) : [];
  });
  const shortcut = (section) => h("button.compact", { type: "button", onclick: () => visit(section.elements[0]) }, section.firstChild.textContent);
  return {
    ...panel("More settings", h("div.stack", h("div.row.shortcuts", sections.map(shortcut)), sections), onChange),
    setColumns: (columns) => roles.forEach((menu) => menu.offer(columns)),
  };
}

/** For a file that a model is to read. `reveal` opens it if an error names one of its fields. */
export function fileSettings(onChange) {
  const [grid, problems] = [h("div.grid.settings"), slot()];
  attempt(problems, async () => {
    const { training, file } = await schemas();
    fill(grid, file.map((name) => setting(name, training[name], control(training[name], { name }))));
  });
  const { element, values, namedBy } = panel("How to read the file", h("div", problems, grid), onChange);
  return { element, values, reveal: (error) => (element.open ||= namedBy(error).length > 0) };
}

/** A menu of a file's columns. It keeps its choice for as long as a file has that column. */
export function columnMenu(blank, attributes, label = ({ name }) => name) {
  const element = select([["", blank]], "", { class: "columns", ...attributes });
  function offer(columns) {
    const chosen = element.value;
    fill(element, h("option", { value: "" }, blank), columns.map((column) => h("option", { value: column.name, selected: column.name === chosen }, label(column))));
  }
  return { element, offer };
}

function panel(title, content, onChange) {
  const element = h("details", { onchange: ({ target }) => onChange?.(target.name) }, h("summary", title), content);
  const controls = () => [...content.querySelectorAll("[name]")];
  const namedBy = ({ message }) => controls().filter(({ name }) => isNamed(name, message));
  return {
    element,
    namedBy,
    /** Pairs of name and value, for those that are not blank. */
    values: () => controls().filter(({ value }) => value).map(({ name, value, files }) => [name, files?.[0] ?? value]),
    reset: () => controls().forEach((input) => (input.value = "")),
    /** Buttons that lead to the settings that an error names. */
    remedies(error) {
      const buttons = namedBy(error).map((input) => h("button.compact", { type: "button", onclick: () => visit(input) }, input.name));
      return buttons.length > 0 && h("div.row", h("span.muted.small", "Go to the setting"), buttons);
    },
  };
}

function visit(input) {
  input.closest("details").open = true;
  input.scrollIntoView({ block: "center" });
  input.focus();
}

/** Many fields are also plain words, so those count only where a remedy would put them. */
function isNamed(name, message) {
  const lead = "([Ss]et|[Uu]se|[Cc]heck the|[Rr]aise|[Ll]ower|in|with|or)";
  const pattern = name.includes("_") ? `\\b${name}\\b` : `\\b${name}=|\\b${lead} ${name}\\b`;
  return new RegExp(pattern).test(message);
}
