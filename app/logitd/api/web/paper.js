// The exported report. It draws the answers that its file holds with the page's own cards, and asks for nothing.

import { scorecardCards } from "./bins.js";
import { card, fill, h } from "./dom.js";
import { count, level, plural, setting } from "./format.js";
import { isOrdinal, isScorecard } from "./kinds.js";
import { spelling } from "./labels.js";
import { effectCards } from "./learned.js";
import { oddsCards } from "./odds.js";
import { purpose, quality, trainingCards, warningsOf } from "./quality.js";
import { facts, table } from "./tables.js";

const LEAVING_OUT = ["column_left_out", "rows_left_out", "term_dropped", "lines_skipped", "empty_rows", "empty_columns", "totals_row"];
const ROWS = { read: "read", used: "used", train: "for training", test: "for the test", refit: "in the final fit" };
const ROLES = { weight_column: "weights", group_column: "groups", time_column: "order in time", trials_column: "trials" };

const { summary, metrics, history, effects, coefficients, scorecard, unused, shortened } = JSON.parse(document.getElementById("data").textContent);
const warnings = warningsOf(summary, metrics);
const leavesOut = ({ code }) => LEAVING_OUT.includes(code);
const list = (items, ifNone) => (items.length ? h("ul.stack.tight", items.map((item) => h("li", item))) : h("p.muted", ifNone));
const part = (title, ...content) => h("section.part", h("h2.title", title), content);

function dataCard({ file, input, rows, params, target, classes, software, created }) {
  const found = Object.entries(input).filter(([, value]) => value !== null);
  return card(
    "Training data",
    null,
    facts([
      ["Rows", Object.entries(rows).map(([key, n]) => `${count(n)} ${ROWS[key] ?? key}`).join(", ")],
      ["Target", target],
      ["Classes", classes.map(level).join(", ")],
      ["Source", params.source],
      ["File", file && [`${plural(file.bytes, "byte")}, with SHA-256 `, h("code", file.sha256)]],
      ["Read as", found.map(([key, value]) => `${key} ${typeof value === "string" && value.length === 1 ? JSON.stringify(value) : value}`).join(" · ")],
      ["Trained", `${created.replace("T", " ").replace("+00:00", " UTC")}${software ? `, by logitd ${software}` : ""}`],
    ]),
  );
}

function featuresCard() {
  const span = (ends, takes) => ends.map(spelling(ends, takes)).join(" to ");
  const described = new Map(summary.features.map((feature) => [feature.name, feature]));
  function usual({ name, takes, values }) {
    const { levels, n_levels, n_terms } = described.get(name) ?? {};
    if (takes === "levels") return `${plural(n_levels ?? levels?.length ?? values.length, "level")}: ${values.map(level).join(", ")}${n_levels > values.length ? "…" : ""}`;
    if (takes === "text") return `${count(n_terms)} words and pairs of words`;
    if (takes === "entries") return `${count(summary.n_features)} indexes of a LIBSVM file`;
    return span([values[0], values.at(-1)], takes);
  }
  function range({ name, takes }) {
    const ends = described.get(name)?.range;
    return ends && span(ends, takes);
  }
  return card("Features", null, table("Features", effects.features, ["Name", ({ name }) => name], ["Kind", ({ kind }) => kind, ""], ["Usual values", usual, ""], effects.features.some(range) && ["Range", range, ""]));
}

function leftOutCard({ params, target }) {
  const others = unused.filter((name) => name !== target);
  const chosen = [
    params.features?.length > 0 && "The field features names the columns to use.",
    params.exclude?.length > 0 && `The field exclude leaves out ${params.exclude.join(", ")}.`,
    ...Object.entries(ROLES).map(([key, role]) => params[key] && `'${params[key]}' gives the rows' ${role}.`),
  ];
  return card("Left out, and why", others.length > 0 && `Columns of the file that it does not use: ${others.join(", ")}.`, list([...warnings.filter(leavesOut).map(({ message }) => message), ...chosen.filter(Boolean)], "Nothing was left out."));
}

/** A default that had no bearing on this model would mislead, and how the file was read is said above. */
function fieldsCard({ params, input, classes, cross_validation }) {
  const [descends, hasCosts] = [params.solver !== "newton", params.threshold === "cost"];
  const bears = {
    points: isScorecard(summary),
    multi_class: classes.length > 2 && !isOrdinal(summary),
    folds: Boolean(cross_validation) || ["f1", "youden"].includes(params.threshold),
    learning_rate: descends,
    init: descends,
    batch_size: params.solver === "sgd",
    cost_fp: hasCosts,
    cost_fn: hasCosts,
  };
  const inForce = Object.entries(params).filter(([name, value]) => value !== null && value.length !== 0 && !(name in input) && (bears[name] ?? true));
  const tuned = cross_validation?.C?.length > 1 ? " C was found from the training rows." : "";
  return card("Fields", `Those in force, whether given or left at their defaults.${tuned}`, h("div.fields.small", facts(inForce.map(([name, value]) => [name, setting(value)]))));
}

fill(
  document.querySelector("main"),
  h("header.stack.tight", h("p.muted", "Model report"), h("h1", summary.model), h("p", purpose(summary))),
  card("Warnings", null, list(warnings.filter((warning) => !leavesOut(warning)).map(({ message }) => message), warnings.length ? "Training warned only of what it left out, which is listed below." : "Training gave no warnings.")),
  shortened.length > 0 && card("What this report shortens", "The model is large. The service, and the model's own file, have all of it.", list(shortened)),
  part("Data and fields", dataCard(summary), featuresCard(), leftOutCard(summary), fieldsCard(summary)),
  part("Quality", quality(summary, metrics, null, trainingCards(summary, history))),
  part("What it learned", scorecard ? scorecardCards(summary, scorecard) : [effectCards(summary, effects), oddsCards(summary, coefficients, effects.features)]),
);

// Paper may be wider or narrower than the window, and printing does not wait for charts to notice.
matchMedia("print").addEventListener("change", () => Object.values(Chart.instances).forEach((chart) => chart.resize()));
