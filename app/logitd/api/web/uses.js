// What each column is used for. The menus over the first rows have a say, and what is set under "More settings" wins.

import { joinList, splitList } from "./controls.js";
import { isRole } from "./settings.js";

export const KINDS = { numeric: "Number", categorical: "Category", date: "Date", text: "Text" };
export const LEFT_OUT = { date: "dates", identifier: "an identifier", constant: "constant", empty: "empty" };

/** What the service does with a column unasked: a kind, or "out". */
export const usualUse = ({ kind }) => (kind in LEFT_OUT ? "out" : (kind ?? "numeric"));

/**
 * `typed` maps fields to their text, `chosen` maps columns to the use in their menu, and `own` to their other settings.
 * Gives the `fields` to train with, and the columns whose menu is `overruled`, each with a `label` and a `tone`.
 */
export function combine(columns, typed, chosen, own) {
  const find = finder(columns);
  const lists = Object.fromEntries(["features", "exclude", "categorical"].map((field) => [field, splitList(typed.get(field)).map(find)]));
  lists.interactions = splitList(typed.get("interactions")).map((product) => product.split(":").map(find).join(":"));
  const stated = columnSettings(typed.get("columns"))?.map(([name, settings]) => [find(name), settings]);

  const overruled = new Map();
  const overrule = (names, label, tone = "") => names.forEach((name) => overruled.set(name, { label, tone }));
  for (const column of lists.features.length ? columns : []) {
    if (!lists.features.includes(column.name)) overrule([column.name], "Not in features", "unused");
    else if ((chosen.get(column.name) ?? usualUse(column)) === "out") overrule([column.name], "In features");
  }
  overrule(lists.categorical, KINDS.categorical);
  for (const [name, { kind }] of stated ?? []) if (kind) overrule([name], KINDS[kind] ?? kind);
  overrule(lists.exclude, "In exclude", "unused");
  for (const [field, name] of typed) if (isRole(field)) overrule([name], field, "role");
  overrule([typed.get("target")], "Predict this", "target");

  const settings = [];
  for (const { name } of columns) {
    const use = overruled.has(name) ? null : chosen.get(name);
    if (use === "out") lists.exclude.push(name);
    else if (overruled.get(name)?.tone !== "unused") settings.push([name, { ...(use && { kind: use }), ...own.get(name) }]);
  }
  const fields = new Map(typed);
  for (const [field, items] of Object.entries(lists)) {
    if (joinList(items) !== joinList(splitList(typed.get(field)))) fields.set(field, joinList(items));
  }
  if (stated) fields.set("columns", mergeColumns(settings, stated)); // or else the service says what is wrong with it
  return { fields, overruled };
}

/** The field `columns` as pairs of a name and an object, or null if it is not of that form. */
export function columnSettings(text) {
  try {
    const given = JSON.parse(text?.trim() || "{}");
    const pairs = Object.entries(given).map(([name, value]) => [name, typeof value === "string" ? { kind: value } : value]);
    return [given, ...pairs.map(([, settings]) => settings)].every((value) => Object.getPrototypeOf(value) === Object.prototype) ? pairs : null;
  } catch {
    return null;
  }
}

/** The field `columns` from lists of such pairs. A later setting replaces an earlier one, and null removes it. */
export function mergeColumns(...layers) {
  const merged = new Map();
  for (const [name, settings] of layers.flat()) {
    const kept = Object.entries({ ...merged.get(name), ...settings }).filter(([, value]) => value != null);
    if (kept.length) merged.set(name, Object.fromEntries(kept));
    else merged.delete(name);
  }
  return merged.size ? JSON.stringify(Object.fromEntries(merged)) : "";
}

/** From a name as it is typed to the file's own. An input holds one line, so a space stands for a line break. */
export function finder(columns) {
  const key = (name) => name.trim().replace(/\s*[\r\n]\s*/g, " ").toLowerCase();
  const names = new Map([...columns.map(({ name }) => [key(name), name]), ...columns.map(({ name }) => [name, name])]);
  return (name) => names.get(name) ?? names.get(key(name)) ?? name;
}
