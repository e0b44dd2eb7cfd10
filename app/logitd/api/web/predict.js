// The Predict tab: a form made of the model's features, and its answer.

import { get, hasKey, json } from "./api.js";
import { copyButton, refresh } from "./buttons.js";
import { card, failure, fill, h, notices } from "./dom.js";
import { drivers } from "./drivers.js";
import { chance, nearOne } from "./format.js";
import { forgetRow, rowInputs } from "./inputs.js";
import { scoringCard } from "./scoring.js";

const MOST_CLASSES = 6;

export async function predictTab(summary) {
  const { features: effects, pairs } = await get(`models/${summary.model}/effects`);
  const inputs = rowInputs(summary, effects);
  const [result, command] = [h("div.stack", { "aria-live": "polite" }), h("pre", { tabindex: 0 })];
  const echo = h("p.echo", { "aria-hidden": "true" }); // on a phone, where the result is below the form
  let asked = 0;
  let timer;
  let hasIntervals = summary.positive !== null; // until the service says otherwise

  // Not /predict_proba, whose rows would count toward drift.
  async function ask(body) {
    try {
      return await json("POST", "explain", hasIntervals ? { ...body, interval: true } : body);
    } catch (error) {
      if (error.code !== "no_intervals") throw error;
      hasIntervals = false;
      return ask(body);
    }
  }
  async function explain() {
    command.textContent = ""; // and it stays so if the form cannot be read
    const body = { model: summary.model, features: inputs.read() };
    command.textContent = curl(body);
    return outcome(summary, body.features, await ask(body), pairs.length > 0);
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

  const copy = copyButton("Copy", () => command.textContent);
  function reset() {
    forgetRow(summary);
    refresh();
  }
  return [
    h(
      "div.grid.fit.halves",
      card("One row", inputs.hint, h("form.grid.inputs", { oninput: soon, onsubmit: (event) => event.preventDefault() }, inputs.fields), h("button.compact", { id: "reset", onclick: reset }, "Reset the row"), echo),
      h("div", h("section.card.stack.follows", h("h2", "Prediction"), result)),
    ),
    h("section.card.stack", h("div.row.spread", h("h2", "The same request with curl"), copy), command),
    scoringCard(summary),
  ];
}

function outcome(summary, features, answer, hasPairs) {
  const { classes, predictions: [predicted], probabilities: [shares], intervals, points, warnings } = answer;
  const isPair = summary.positive !== null;
  const index = isPair ? 1 : classes.indexOf(predicted);
  const likeliest = classes.map((label, i) => [String(label), shares[i]]).sort((a, b) => b[1] - a[1]).slice(0, MOST_CLASSES);
  const meter = (label, value) => h("progress", { value, "aria-label": `Probability of ${label}` });
  return [
    h(
      "div.stack.tight",
      h("p", h("output.big", chance(shares[index])), summary.params.trials_column ? " chance of success in one trial" : [` chance that ${summary.target} is `, h("b", String(classes[index]))]),
      isPair ? meter(classes[1], shares[1]) : h("div.odds.small", likeliest.map(([label, value]) => [h("span", label), meter(label, value), h("span.number", chance(value))])),
      classes.length > MOST_CLASSES && h("p.muted.small", `The ${MOST_CLASSES} likeliest of ${classes.length} classes.`),
      intervals && h("p.muted", `95% interval: ${intervals[0].map(chance).join(" to ")}.`),
      points && h("p", h("b", String(points[0])), " points on the scorecard."),
      isPair && h("p.muted", `At the threshold of ${nearOne(summary.threshold)}, the prediction is `, h("b", String(predicted)), "."),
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
