// The further settings of a training. They come from the API's own schema, so none can be missing.

import { get } from "./api.js";
import { attempt, field, fill, h, select, slot } from "./dom.js";

// The rest of the page sets these.
const ELSEWHERE = ["file", "source", "name", "target", "features", "exclude", "categorical", "wait"];

export function settings(onChange) {
  const [grid, problems] = [h("div.grid.settings", { onchange: (event) => onChange(event.target.name) }), slot()];
  const controls = () => [...grid.querySelectorAll("[name]")];
  attempt(problems, async () => {
    const { properties } = (await get("openapi.json")).paths["/train"].post.requestBody.content["multipart/form-data"].schema;
    const offered = Object.entries(properties).filter(([name]) => !ELSEWHERE.includes(name));
    fill(grid, offered.map(([name, schema]) => field(name, control(name, schema), withCode(schema.description))));
  });
  return {
    element: h("details", h("summary", "More settings"), problems, grid),
    values: () => controls().filter(({ value }) => value).map(({ name, value, files }) => [name, files?.[0] ?? value]),
    reset: () => controls().forEach((input) => (input.value = "")),
  };
}

const withCode = (markdown) => markdown.split("`").map((text, index) => (index % 2 ? h("code", text) : text));

/** A blank control means the default. */
function control(name, schema) {
  if (schema.format === "binary") return h("input", { name, type: "file" });
  const usual = String(schema.default ?? "");
  const choices = schema.type === "boolean" ? ["true", "false"] : schema.enum;
  if (!choices) return h("input", { name, placeholder: usual, autocapitalize: "off", spellcheck: "false" });
  return select(choices.map((choice) => [choice === usual ? "" : choice, choice]), "", { name });
}
