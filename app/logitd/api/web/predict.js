// A form made of the model's features, and scoring a whole file.

import { form, get, hasKey, json, request } from "./api.js";
import { attempt, card, failure, field, fill, h, notices, save, slot } from "./dom.js";
import { drivers } from "./drivers.js";
import { number, percent, plural } from "./format.js";
import { rowInputs } from "./inputs.js";

const MOST_CLASSES = 6;

export async function predictTab(summary) {
  const { features: effects, pairs } = await get(`models/${summary.model}/effects`);
  const inputs = rowInputs(summary, effects);
  const [result, command] = [h("div.stack", { "aria-live": "polite" }), h("pre", { tabindex: 0 })];
  const echo = h("p.echo", { "aria-hidden": "true" }); // on a phone, where the result is below the form
  let asked = 0;
  let timer;

  async function explain() {
    command.textContent = ""; // and it stays so if the form cannot be read
    const body = { model: summary.model, features: inputs.read() };
    command.textContent = curl(body);
    return outcome(summary, body.features, await json("POST", "explain", body), pairs.length > 0);
  }
  async function update() {
    const turn = ++asked;
    const content = await explain().catch(failure);
    if (turn === asked) fill(echo, fill(result, content).querySelector("p").textContent);
  }
  function soon() {
    clearTimeout(timer);
    timer = setTimeout(update, 150);
  }
  await update();

  const copy = h("button.compact", { onclick: () => copyText(command, copy) }, "Copy");
  return [
    h(
      "div.grid.fit.halves",
      card("One row", inputs.hint, h("form.grid.inputs", { oninput: soon, onsubmit: (event) => event.preventDefault() }, inputs.fields), echo),
      h("div", h("section.card.stack.follows", h("h2", "Prediction"), result)),
    ),
    h("section.card.stack", h("div.row.spread", h("h2", "The same request with curl"), copy), command),
    fileCard(summary),
  ];
}

function outcome(summary, features, answer, hasPairs) {
  const { classes, predictions: [predicted], probabilities: [shares], warnings } = answer;
  const isPair = summary.positive !== null;
  const index = isPair ? 1 : classes.indexOf(predicted);
  const likeliest = classes.map((label, i) => [String(label), shares[i]]).sort((a, b) => b[1] - a[1]).slice(0, MOST_CLASSES);
  const meter = (label, value) => h("progress", { value, "aria-label": `Probability of ${label}` });
  return [
    h(
      "div.stack.tight",
      h("p", h("output.big", percent(shares[index])), ` chance that ${summary.target} is `, h("b", String(classes[index]))),
      isPair ? meter(classes[1], shares[1]) : h("div.odds.small", likeliest.map(([label, value]) => [h("span", label), meter(label, value), h("span.number", percent(value))])),
      isPair && h("p.muted", `At the threshold of ${number(summary.threshold)}, the prediction is `, h("b", String(predicted)), "."),
    ),
    notices(warnings),
    drivers(summary, features, answer, index, hasPairs),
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
