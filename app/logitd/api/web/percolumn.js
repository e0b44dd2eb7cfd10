// The settings that one column can have for itself, such as its markers of gaps and its cuts.

import { columnSetting, control, setting } from "./controls.js";
import { field, fill, h } from "./dom.js";
import { columnMenu } from "./settings.js";

/** `schema` has each setting's. The kind is left to the column's menu. */
export function perColumnSettings(schema, onChange) {
  const texts = new Map(); // column to setting to what was typed
  const editors = h("div.contents");
  const menu = columnMenu("Choose a column", { onchange: draw });
  const picker = field("Column to set", menu.element, "Each column keeps its own settings. Lists are written with commas, as in 10, 20.5.");

  function draw() {
    const column = menu.element.value;
    const names = column ? Object.keys(schema).filter((name) => name !== "kind") : [];
    fill(editors, names.map((name) => editor(column, name)));
  }

  function editor(column, name) {
    const element = setting(name, schema[name], control(schema[name], { "aria-label": `${name} of ${column}`, onchange: keep }));
    element.control.value = texts.get(column)?.[name] ?? "";
    function keep({ target }) {
      texts.set(column, { ...texts.get(column), [name]: target.value.trim() });
      onChange(name);
    }
    return element;
  }

  const filled = (typed) => Object.entries(typed).filter(([, text]) => text);
  return {
    elements: [picker, editors],
    /** A map of column to its settings, as JSON values. */
    values: () => new Map([...texts].map(([column, typed]) => [column, Object.fromEntries(filled(typed).map(([name, text]) => [name, columnSetting(schema, name, text)]))])),
    /** Pairs of a label and what was typed. */
    described: () => [...texts].flatMap(([column, typed]) => filled(typed).map(([name, text]) => [`${name} of ${column}`, text])),
    setColumns(columns) {
      const edited = menu.element.value;
      for (const column of texts.keys()) if (!columns.some(({ name }) => name === column)) texts.delete(column);
      menu.offer(columns);
      if (menu.element.value !== edited) draw();
    },
    reset() {
      texts.clear();
      menu.element.value = "";
      draw();
    },
  };
}
