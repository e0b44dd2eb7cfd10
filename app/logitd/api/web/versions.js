// Versions side by side, with promote, roll back and downloads.

import { get, json, request } from "./api.js";
import { attempt, card, h, notices, save, scrolling, slot } from "./dom.js";
import { count, fixed, link, moment, number, percent } from "./format.js";
import { hasText, isAdditive, isLibsvm } from "./kinds.js";
import { lossChart } from "./report.js";

const MOST_VERSIONS = 6;
const FORMATS = [["npz", "NumPy"], ["onnx", "ONNX"], ["sql", "SQL"]];
const ROWS = [
  ["Trained", (s) => h("span.wraps", moment(s.created))],
  ["Target", (s) => s.target],
  ["Features", (s) => count(s.n_features)],
  ["Training rows", (s) => count(s.rows.refit ?? s.rows.train)],
  ["Test rows", (s) => count(s.rows.test)],
  ["Accuracy", (s) => percent(s.metrics.accuracy)],
  ["TPR", (s) => percent(s.metrics.tpr)],
  ["FPR", (s) => percent(s.metrics.fpr)],
  ["AUC", (s) => fixed(s.metrics.auc)],
  ["Log loss", (s) => fixed(s.metrics.log_loss)],
];

export async function versionsTab(summary, versions) {
  // The one that is open and the live one, then the newest.
  const rank = ({ model, live }) => Number(model === summary.model || live);
  const sound = versions.filter(({ problem }) => !problem);
  const chosen = sound.toSorted((a, b) => rank(b) - rank(a)).slice(0, MOST_VERSIONS).sort((a, b) => b.version - a.version);
  const [summaries, histories] = await Promise.all(["", "/history"].map((view) => Promise.all(chosen.map(({ model }) => get(`models/${model}${view}`)))));
  const problems = slot();
  const hint = sound.length > chosen.length ? "To compare an older version, choose it at the top." : "The live version answers requests that name none.";
  const runs = summaries.map(({ version, params }, index) => [
    `Version ${version}: ${isAdditive({ params }) ? "expand=auto" : params.solver}${params.solver === "newton" ? "" : `, learning rate ${params.learning_rate}`}`,
    histories[index],
  ]);
  return [
    notices(versions.filter(({ problem }) => problem).map(({ problem }) => ({ message: problem }))),
    card("Side by side", hint, problems, scrolling("Versions", comparison(summaries, versions.find(({ live }) => live), problems))),
    card("Loss", "Train again with solver gd and another learning_rate to compare how fast each falls.", lossChart(runs)),
    downloads(summary),
  ];
}

function comparison(summaries, live, problems) {
  function action({ name, version }) {
    if (version === live?.version) return h("span.badge.good", "Live");
    const verb = version < live?.version ? "Roll back" : "Promote";
    async function makeLive() {
      await json("PUT", `models/${name}/live`, { version });
      dispatchEvent(new HashChangeEvent("hashchange"));
    }
    return h("button.compact", { "aria-label": `${verb}: version ${version}`, onclick: () => attempt(problems, makeLive) }, verb);
  }
  const spell = (value) => (value == null || typeof value === "number" ? number(value, 6) : typeof value === "string" ? value : JSON.stringify(value));
  const settings = Object.keys(summaries[0].params)
    .map((name) => [name, (s) => (name === "C" && isAdditive(s) ? "per feature" : spell(s.params[name]))])
    .filter(([name, read]) => name !== "target" && new Set(summaries.map(read)).size > 1);
  const row = ([label, read]) => h("tr", h("th", { scope: "row" }, label), summaries.map((s) => h("td", read(s))));
  const head = h("tr", h("td"), summaries.map((s) => h("th", { scope: "col" }, h("a", { href: link(s.model) }, `Version ${s.version}`))));
  return h("table.versions", h("thead", head), h("tbody", [["Serving", action], ...ROWS, ...settings].map(row)));
}

function downloads(summary) {
  const { model, name, version } = summary;
  const unfit = hasText(summary) ? "text" : isLibsvm(summary) && "a LIBSVM file's features";
  const problems = slot();
  const download = async (format) => save((await request("GET", `models/${model}/export?format=${format}`)).response, `${name}-${version}.${format}`);
  const buttons = FORMATS.filter(([format]) => !unfit || format === "npz").map(([format, label]) =>
    h("button", { onclick: () => attempt(problems, () => download(format)) }, label),
  );
  return card(`Download version ${version}`, `To predict somewhere else, with no service.${unfit ? ` The ONNX and SQL exports cannot hold ${unfit}.` : ""}`, h("div.row", buttons), problems);
}
