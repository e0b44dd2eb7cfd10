// The list of models, and the frame around one version's tabs.

import { get } from "./api.js";
import { fill, failure, h, select } from "./dom.js";
import { driftTab } from "./drift.js";
import { featuresTab } from "./features.js";
import { fixed, link, moment, percent, plural } from "./format.js";
import { predictTab } from "./predict.js";
import { reportTab } from "./report.js";
import { versionsTab } from "./versions.js";

const TABS = new Map([
  ["report", ["Report", reportTab]],
  ["features", ["Features", featuresTab]],
  ["predict", ["Predict", predictTab]],
  ["drift", ["Drift", driftTab]],
  ["versions", ["Versions", versionsTab]],
]);

export function modelList(models) {
  const names = [...new Set(models.map(({ name }) => name))];
  const tiles = names.map((name) => tile(name, models.filter((version) => version.name === name)));
  return h(
    "div.stack",
    h("h1", "Models"),
    tiles.length ? h("div.grid", tiles) : h("p.muted", "There are none yet. ", h("a", { href: "#/train" }, "Train the first one.")),
  );
}

function tile(name, versions) {
  const sound = versions.filter(({ problem }) => !problem);
  const shown = sound.find(({ live }) => live) ?? sound.at(-1);
  if (!shown) return h("div.card.stack.tight", h("h2", name), h("p.notice.error", versions[0].problem));
  return h(
    "a.tile.card.stack.tight",
    { href: link(shown.model) },
    h("div.row.spread", h("h2", name), shown.live ? h("span.badge.good", `Version ${shown.version} live`) : h("span.badge", "None live")),
    h("p", `Predicts ${shown.target}`),
    h("p.muted.small", `Accuracy ${percent(shown.metrics.accuracy)} · AUC ${fixed(shown.metrics.auc)}`),
    h("p.muted.small", `${plural(versions.length, "version")} · ${moment(shown.created)}`),
  );
}

export async function modelPage(models, reference, wanted) {
  const tab = TABS.has(wanted) ? wanted : "report";
  const summary = await get(`models/${encodeURIComponent(reference)}`);
  const versions = models.filter(({ name }) => name === summary.name).reverse();
  const picker = select(
    versions.map(({ model, version, live }) => [model, `Version ${version}${live ? " (live)" : ""}`]),
    summary.model,
    { id: "version", "aria-label": "Version", onchange: () => (location.hash = link(picker.value, tab)) },
  );
  const links = [...TABS].map(([id, [label]]) =>
    h("a", { id: `tab-${id}`, href: link(summary.model, id), "aria-current": id === tab && "page" }, label),
  );
  const outcome = summary.positive === null ? `one of ${summary.classes.length} classes` : `whether it is ${summary.positive}`;
  return h(
    "div.stack",
    h(
      "div.row.spread",
      h(
        "div.stack.tight",
        h("div.row", h("h1", summary.name), summary.live ? h("span.badge.good", "Live") : h("span.badge", "Not live")),
        h("p.muted", `Predicts ${summary.target} (${outcome}) from ${plural(summary.n_features, "feature")}. Trained on ${plural(summary.rows.refit ?? summary.rows.train, "row")}.`),
      ),
      picker,
    ),
    h("nav.tabs", { "aria-label": "Model" }, links),
    fill(h("div.stack"), await TABS.get(tab)[1](summary, versions).catch(failure)),
  );
}
