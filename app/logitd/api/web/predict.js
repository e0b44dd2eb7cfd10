// A form made of the model's features, and scoring a whole file.

import { form, get, hasKey, json, request } from "./api.js";
import { attempt, card, failure, field, fill, h, notices, save, select, slot } from "./dom.js";
import { day, level, minute, number, percent, plural, signed } from "./format.js";

const MOST_OPTIONS = 500;
const MOST_DRIVERS = 8;
const MOST_CLASSES = 6;

export async function predictTab(summary) {
  const { features: effects, pairs } = await get(`models/${summary.model}/effects`);
  const inputs = summary.features.map((feature, index) => input(feature, effects[index]));
  const [result, command] = [h("div.stack", { "aria-live": "polite" }), h("pre", { tabindex: 0 })];
  const echo = h("p.echo", { "aria-hidden": "true" }); // on a phone, where the result is below the form
  let asked = 0;
  let timer;

  async function update() {
    const turn = ++asked;
    const features = Object.fromEntries(summary.features.map((feature, index) => [feature.name, valueOf(effects[index], inputs[index].value)]));
    const body = { model: summary.model, features };
    command.textContent = curl(body);
    const content = await json("POST", "explain", body).then((answer) => outcome(summary, features, answer, pairs.length > 0), failure);
    if (turn === asked) fill(echo, fill(result, content).querySelector("p").textContent);
  }
  function soon() {
    clearTimeout(timer);
    timer = setTimeout(update, 150);
  }
  await update();

  const fields = summary.features.map(({ name }, index) => field(name, inputs[index], inputs[index].type === "datetime-local" && "In UTC"));
  const copy = h("button.compact", { onclick: () => copyText(command, copy) }, "Copy");
  return [
    h(
      "div.grid.fit.halves",
      card("One row", "Filled with typical values. An empty box is a missing value.", h("form.grid.inputs", { oninput: soon, onsubmit: (event) => event.preventDefault() }, fields), echo),
      h("div", h("section.card.stack.follows", h("h2", "Prediction"), result)),
    ),
    h("section.card.stack", h("div.row.spread", h("h2", "The same request with curl"), copy), command),
    fileCard(summary),
  ];
}

function input({ levels, n_levels }, { takes, typical, cycles }) {
  if (takes === "dates") {
    const hasTime = !Number.isInteger(typical) || cycles.some(({ name }) => name.startsWith("hour("));
    return h("input", hasTime ? { type: "datetime-local", value: minute(typical) } : { type: "date", value: day(typical) });
  }
  if (takes === "numbers") return h("input", { type: "text", value: typical });
  return n_levels || levels.length > MOST_OPTIONS ? h("input", { value: typical }) : select(levels.map((each) => [each, level(each)]), typical);
}

/** Any other spelling of a number is left for the service to read, or to refuse. */
function valueOf({ takes }, text) {
  if (takes !== "numbers") return text;
  if (!text.trim()) return null;
  return /^\s*-?\d*\.?\d+(e[-+]?\d+)?\s*$/i.test(text) && isFinite(text) ? Number(text) : text;
}

function outcome(summary, features, { classes, predictions: [predicted], probabilities: [shares], contributions: [parts], warnings }, hasPairs) {
  const isPair = summary.positive !== null;
  const index = isPair ? 1 : classes.indexOf(predicted);
  const drivers = Object.entries(parts)
    .map(([name, part]) => [name, isPair ? part : part[index]])
    .sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]))
    .slice(0, MOST_DRIVERS);
  const reach = Math.max(Math.abs(drivers[0][1]), 1);
  const rows = drivers.map(([name, part]) => {
    const width = (48 * Math.abs(part)) / reach;
    const bar = h(part > 0 ? "span.bar.up" : "span.bar", { style: { left: `${part > 0 ? 50 : 50 - width}%`, width: `${width}%` } });
    const label = h("th", { scope: "row" }, name, " ", h("span.muted.plain", level(features[name] ?? "")));
    return h("tr", label, h("td.plot", bar), h("td.number", signed(part, 2)));
  });
  const likeliest = classes.map((label, i) => [String(label), shares[i]]).sort((a, b) => b[1] - a[1]).slice(0, MOST_CLASSES);
  const hint = `Log-odds of ${classes[index]}, against the average row.${hasPairs ? " What a pair adds is split evenly between its two features." : ""}`;
  const meter = (label, value) => h("progress", { value, "aria-label": `Probability of ${label}` });
  return [
    h(
      "div.stack.tight",
      h("p", h("output.big", percent(shares[index])), ` chance that ${summary.target} is `, h("b", String(classes[index]))),
      isPair ? meter(classes[1], shares[1]) : h("div.odds.small", likeliest.map(([label, value]) => [h("span", label), meter(label, value), h("span.number", percent(value))])),
      isPair && h("p.muted", `At the threshold of ${number(summary.threshold)}, the prediction is `, h("b", String(predicted)), "."),
    ),
    notices(warnings),
    h("div.stack.tight", h("h3", "What drove it"), h("p.muted.small", hint), h("table.small", h("tbody", rows))),
  ];
}

function curl(body) {
  const quote = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  return [
    `curl ${quote(new URL("predict_proba", location).href)}`,
    hasKey() && '-H "Authorization: Bearer $LOGITD_API_KEY"',
    "-H 'Content-Type: application/json'",
    `-d ${quote(JSON.stringify(body, null, 1).replace(/\n */g, " "))}`,
  ].filter(Boolean).join(" \\\n  ");
}

/** Over plain HTTP there is no clipboard, and then the text is left selected. */
async function copyText(element, button) {
  getSelection().selectAllChildren(element);
  button.textContent = await Promise.resolve().then(() => navigator.clipboard.writeText(element.textContent)).then(() => "Copied", () => "Selected");
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

function fileCard(summary) {
  const status = slot();
  const picker = h("input", { type: "file", "aria-label": "File to score", onchange: () => attempt(status, score) });
  async function score() {
    const [file] = picker.files;
    const bar = h("progress", { "aria-label": "Scoring" });
    picker.value = "";
    fill(status, bar);
    const reply = await request("POST", "score", form([["file", file], ["model", summary.model]]), { onUpload: (share) => (bar.value = 0.8 * share) });
    const name = `${file.name.replace(/(\.\w+)?(\.gz)?$/, "")}-scored.csv`;
    const header = (key) => JSON.parse(reply.getResponseHeader(`Logitd-${key}`));
    const escaped = header("Escaped-Cells") ? ` ${plural(header("Escaped-Cells"), "cell")} got an apostrophe, so that no spreadsheet runs a formula.` : "";
    save(reply.response, name);
    fill(status, h("p", { role: "status" }, `Saved ${plural(header("Rows"), "row")} as ${name}.${escaped}`), notices(header("Warnings")));
  }
  return card("A whole file", "You get the same rows back, with predictions and probabilities added.", picker, status);
}
