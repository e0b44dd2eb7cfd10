// From a field's JSON Schema to a control, and from what was typed to a value.

import { get } from "./api.js";
import { field, h, select } from "./dom.js";

let loading = null;
let lists = 0;

/** The schemas of the `training` fields and of a `column`'s settings, and the names of those for reading a `file`. */
export function schemas() {
  return (loading ??= get("fields").catch((error) => {
    loading = null;
    throw error;
  }));
}

export const AS_TYPED = { autocapitalize: "off", autocomplete: "off", spellcheck: "false" };

const variants = (schema) => (schema.anyOf?.flatMap(variants) ?? [schema]).filter(({ type }) => type !== "null");
const wordsOf = (variant) => (variant.type === "boolean" ? ["true", "false"] : (variant.enum ?? ("const" in variant ? [variant.const] : null)));
const withCode = (markdown = "") => markdown.split("`").map((text, index) => (index % 2 ? h("code", text) : text));

/** A blank control means the default. */
export function control(schema, attributes) {
  if (schema.format === "binary") return h("input", { type: "file", ...attributes });
  const usual = String(schema.default ?? "");
  const words = variants(schema).map(wordsOf);
  const choices = words.flat().filter((word) => word !== null && word !== usual);
  if (!words.includes(null)) return select([["", usual || "auto"], ...choices.map((word) => [word, word])], "", attributes);
  const list = choices.length > 0 && h("datalist", { id: `choices-${++lists}` }, choices.map((value) => h("option", { value })));
  return [h("input", { placeholder: usual, list: list && list.id, ...AS_TYPED, ...attributes }), list];
}

/** It is labelled by the field's own name, since that is what the service's messages call it. */
export const setting = (name, schema, element) => field(name, element, withCode(schema.description));

/** The JSON value of a control's text. Only a number's plain spelling becomes one, so a code such as 007 stays as it is. */
function parsed(schema, text) {
  const list = variants(schema).find(({ type }) => type === "array");
  if (list) return splitList(text).map((item) => parsed(list.items, item));
  const takesNumbers = variants(schema).some(({ type }) => ["number", "integer"].includes(type));
  return takesNumbers && Number.isFinite(Number(text)) && String(Number(text)) === text ? Number(text) : text;
}

/** The value of one of a column's settings, by its `name`. */
export const columnSetting = (schemas, name, text) => parsed(schemas[name], name === "cuts" ? withThousandsQuoted(text) : text);

/** "10,000, 20,000" is two numbers, as the page itself writes them. "100,200" is two as well. */
function withThousandsQuoted(text) {
  const hasThousands = /, |\d,0\d\d\b/.test(text);
  return hasThousands ? text.replace(/(?<![\w.])-?\d{1,3}(,\d{3})+(\.\d+)?(?![\w.])/g, '"$&"') : text;
}

/** A comma list's items. One that holds a comma is quoted, as in a CSV. */
export function splitList(text = "") {
  const items = [...text.matchAll(/\s*(?:"((?:[^"]|"")*)"\s*|([^,]*))(?:,|$)/g)];
  return items.map(([, quoted, plain]) => (quoted?.replaceAll('""', '"') ?? plain).trim()).filter(Boolean);
}

export const joinList = (items) => items.map((item) => `"${item.replaceAll('"', '""')}"`).join(",");
