// Versions side by side, with promote, roll back and downloads.

import { get } from "./api.js";
import { refreshButton } from "./buttons.js";
import { card, h, notices, scrolling, slot } from "./dom.js";
import { downloadsCard } from "./downloads.js";
import { count, link, moment, setting } from "./format.js";
import { isAdditive } from "./kinds.js";
import { promoteButton } from "./promotion.js";
import { figuresOf, lossChart } from "./quality.js";

const MOST_VERSIONS = 6;
const ROWS = [
  ["Trained", (s) => h("span.wraps", moment(s.created))],
  ["Target", (s) => s.target],
  ["Features", (s) => count(s.n_features)],
  ["Training rows", (s) => count(s.rows.refit ?? s.rows.train)],
  ["Test rows", (s) => count(s.rows.test)],
];

export async function versionsTab(summary, versions) {
  // The one that is open and the live one, then the newest.
  const rank = ({ model, live }) => Number(model === summary.model || live);
  const sound = versions.filter(({ problem }) => !problem);
  const chosen = sound.toSorted((a, b) => rank(b) - rank(a)).slice(0, MOST_VERSIONS).sort((a, b) => b.version - a.version);
  const ofEach = (view) => Promise.all(chosen.map(({ model }) => get(`models/${model}${view}`)));
  const [summaries, histories, spec] = await Promise.all([ofEach(""), ofEach("/history"), get("openapi.json")]);
  const problems = slot();
  const hint = sound.length > chosen.length && `${chosen.length} of the ${sound.length} versions. To compare an older one, choose it at the top.`;
  const runs = summaries.map(({ version, params }, index) => [
    `Version ${version}: ${isAdditive({ params }) ? "expand=auto" : params.solver}${params.solver === "newton" ? "" : `, learning rate ${params.learning_rate}`}`,
    histories[index],
  ]);
  return [
    h("div.row.spread", h("p.muted", "The live version answers requests that name none."), refreshButton()),
    notices(versions.filter(({ problem }) => problem).map(({ problem }) => ({ message: problem }))),
    card("Side by side", hint, problems, scrolling("Versions", comparison(summaries, versions.find(({ live }) => live), problems))),
    card("Loss", "Train again with solver gd and another learning_rate to compare how fast each falls.", lossChart(runs)),
    downloadsCard(summary, spec),
  ];
}

function comparison(summaries, live, problems) {
  const action = (s) => (s.version === live?.version ? h("span.badge.good", "Live") : promoteButton(s, live, problems));
  const figures = figuresOf(...summaries.map(({ metrics }) => metrics)).map(([key, name, spell]) => [name, (s) => spell(s.metrics[key])]);
  const settings = [...new Set(summaries.flatMap(({ params }) => Object.keys(params)))]
    .map((name) => [name, (s) => (name === "C" && isAdditive(s) ? "per feature" : setting(s.params[name]))])
    .filter(([name, read]) => name !== "target" && new Set(summaries.map(read)).size > 1);
  const row = ([label, read]) => h("tr", h("th", { scope: "row" }, label), summaries.map((s) => h("td", read(s))));
  const head = h("tr", h("td"), summaries.map((s) => h("th", { scope: "col" }, h("a", { href: link(s.model) }, `Version ${s.version}`))));
  return h("table.versions", h("thead", head), h("tbody", [["Serving", action], ...ROWS, ...figures, ...settings].map(row)));
}
