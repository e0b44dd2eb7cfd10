// The Report tab: how good a model is.

import { get } from "./api.js";
import { downloadButton } from "./buttons.js";
import { h, notices, slot } from "./dom.js";
import { quality, trainingCards, warningsOf } from "./quality.js";
import { retryWithCurves } from "./retry.js";

export async function reportTab(summary) {
  const { model, name, version } = summary;
  const [metrics, history] = await Promise.all([get(`metrics?model=${model}`), get(`models/${model}/history`)]);
  const problems = slot();
  const download = downloadButton("Download the report", () => `models/${model}/export?format=html`, `${name}-${version}.html`, problems);
  return [
    quality(summary, metrics, [notices(warningsOf(summary, metrics)), retryWithCurves(summary)], trainingCards(summary, history)),
    h("div.row", download, h("span.muted.small", "One HTML file, with the data, the fields and the coefficients too, to print or hand over.")),
    problems,
  ];
}
