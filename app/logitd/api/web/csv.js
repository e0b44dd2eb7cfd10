// Objects as CSV, in which no text can run as a spreadsheet's formula.

// A spreadsheet may start a cell after a tab, a line break or a semicolon, whatever the quotes say.
const FORMULA = /(^|[\t\r\n;])(?=[\s"]*[=+\-@＝＋－＠])/g;
const SIGNED_NUMBER = /^[-+]?\d*\.?\d+$/;

/** A line for each object, and a column for each key that holds a number or a text in any of them. */
export function asCsv(objects) {
  const keys = new Set(objects.flatMap((object) => Object.keys(object).filter((key) => typeof object[key] !== "object")));
  const columns = [...keys];
  return [columns, ...objects.map((object) => columns.map((key) => object[key]))].map((cells) => `${cells.map(cell).join(",")}\r\n`).join("");
}

function cell(value) {
  if (typeof value !== "string" || SIGNED_NUMBER.test(value)) return value ?? "";
  const text = value.replace(FORMULA, "$1'");
  return /[",;\s]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
