// The list of models, and the frame around one version's tabs.

import { get } from "./api.js";
import { refreshButton } from "./buttons.js";
import { failure, fill, h, select } from "./dom.js";
import { driftTab } from "./drift.js";
import { featuresTab } from "./features.js";
import { link, moment, percent, plural, score } from "./format.js";
import { isScorecard } from "./kinds.js";
import { measureTab } from "./measure.js";
import { predictTab } from "./predict.js";
import { purpose } from "./quality.js";
import { reportTab } from "./report.js";
import { scorecardTab } from "./scorecard.js";
import { versionsTab } from "./versions.js";

const tabsOf = (summary) =>
  [
    ["report", "Report", reportTab],
    isScorecard(summary) && ["scorecard", "Scorecard", scorecardTab],
    ["features", "Features", featuresTab],
    ["predict", "Predict", predictTab],
    ["measure", "Measure", measureTab],
    ["drift", "Drift", driftTab],
    ["versions", "Versions", versionsTab],
  ].filter(Boolean);

export function modelList(models) {
  const names = [...new Set(models.map(({ name }) => name))];
  const tiles = names.map((name) => tile(name, models.filter((version) => version.name === name)));
  return h(
    "div.stack",
    h("div.row.spread", h("h1", "Models"), refreshButton()),
    tiles.length ? h("div.grid", tiles) : h("p.muted", "There are none yet. ", h("a", { href: "#/train" }, "Train the first one.")),
  );
}

function tile(name, versions) {
  const live = versions.find(({ live }) => live);
  const shown = live && !live.problem ? live : versions.findLast(({ problem }) => !problem);
  const title = h("div.row.spread", h("h2", name), liveBadge(live, shown));
  if (!shown) return h("div.card.stack.tight", title, h("p.notice.error", (live ?? versions[0]).problem));
  return h(
    "a.tile.card.stack.tight",
    { href: link(shown.model, live?.problem && "versions") },
    title,
    live?.problem
      ? h("p.notice.error", "Requests that name no version fail. Open it to choose another.")
      : [h("p", `Predicts ${shown.target}`), h("p.muted.small", `Accuracy ${percent(shown.metrics.accuracy)} · AUC ${score(shown.metrics.auc)}`)],
    h("p.muted.small", `${plural(versions.length, "version")} · ${moment(shown.created)}`),
  );
}

function liveBadge(live, anySound) {
  if (live?.problem) return h("span.badge.bad", `Live version ${live.version} is damaged`);
  if (live) return h("span.badge.good", `Version ${live.version} live`);
  return anySound ? h("span.badge.warn", "None live") : h("span.badge.bad", "Damaged");
}

export async function modelPage(models, reference, wanted) {
  const versions = models.filter(({ name }) => name === reference.split("@")[0]).reverse();
  const asked = versions.find(({ model, live }) => (reference.includes("@") ? model === reference : live));
  if (asked?.problem) return damagedPage(asked, versions);

  const summary = await get(`models/${encodeURIComponent(reference)}`);
  const tabs = tabsOf(summary);
  const [tab, , draw] = tabs.find(([id]) => id === wanted) ?? tabs[0];
  const picker = select(
    versions.map(({ model, version, live, problem }) => [model, `Version ${version}${live ? " (live)" : ""}${problem ? " (damaged)" : ""}`]),
    summary.model,
    { id: "version", "aria-label": "Version", onchange: () => (location.hash = link(picker.value, tab)) },
  );
  const links = tabs.map(([id, label]) => h("a", { id: `tab-${id}`, href: link(summary.model, id), "aria-current": id === tab && "page" }, label));
  const badge = summary.live ? h("span.badge.good", "Live") : h("span.badge", "Not live");
  const broken = versions.find(({ live, problem }) => live && problem);
  return h(
    "div.stack",
    h("div.row.spread", h("div.stack.tight", h("div.row", h("h1", summary.name), badge), h("p.muted", purpose(summary))), picker),
    broken && h("p.notice.error", h("b", `The live version, ${broken.version}, is damaged. `), "Requests that name no version fail until you ", h("a", { href: link(summary.model, "versions") }, "make another live"), "."),
    h("nav.tabs", { "aria-label": "Model" }, links),
    fill(h("div.stack"), await draw(summary, versions, models).catch((error) => [failure(error), refreshButton()])),
  );
}

function damagedPage({ name, problem }, versions) {
  const sound = versions.find(({ problem }) => !problem);
  const way = sound ? h("a", { href: link(sound.model, "versions") }, "See the other versions") : h("a", { href: "#/train" }, "Train it again");
  return h("div.stack", h("div.row", h("h1", name), h("span.badge.bad", "Damaged")), h("p.notice.error", { role: "alert" }, problem), h("p", way));
}
