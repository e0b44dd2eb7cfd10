// A version's exports.

import { downloadButton } from "./buttons.js";
import { card, field, h, select, slot } from "./dom.js";
import { hasText, isLibsvm, isScorecard } from "./kinds.js";

/** `spec` is the API's own schema, which names the dialects of SQL. */
export function downloadsCard(summary, spec) {
  const { model, name, version, classes } = summary;
  const unfit = hasText(summary) ? "text" : isLibsvm(summary) && "a LIBSVM file's features";
  const problems = slot();
  const button = (label, format, query = () => ({})) =>
    downloadButton(label, () => `models/${model}/export?${new URLSearchParams({ format, ...query() })}`, `${name}-${version}.${format}`, problems);

  const schema = downloadButton("JSON Schema of a row", () => `models/${model}/schema`, `${name}-${version}.schema.json`, problems);
  const outputs = [
    ["The probability", {}],
    ["The predicted class", { output: "label" }],
    ...(isScorecard(summary) ? [["The points", { output: "points" }]] : []),
    ...classes.map((label) => [`The probability of ${label}`, { of_class: label }]),
  ];
  const dialects = spec.paths["/models/{ref}/export"].get.parameters.find((parameter) => parameter.name === "dialect").schema;
  const dialect = select(dialects.enum.map((each) => [each, each]), dialects.default);
  const output = select(outputs.map(([label], index) => [index, label]), 0);
  const sql = button("SQL", "sql", () => ({ dialect: dialect.value, ...outputs[output.selectedIndex][1] }));
  return card(
    `Download version ${version}`,
    `A report to hand over, or the model, to predict somewhere else with no service.${unfit ? ` The ONNX and SQL exports cannot hold ${unfit}.` : ""}`,
    h("div.row", button("HTML report", "html"), button("NumPy", "npz"), !unfit && button("ONNX", "onnx"), schema),
    !unfit && h("div.grid.choices", field("Dialect", dialect), field("Result", output), sql),
    problems,
  );
}
