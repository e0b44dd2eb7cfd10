// Chart.js, in the page's colours.

import { h } from "./dom.js";
import { number } from "./format.js";
import { intervals, withInterval } from "./intervals.js";

const MOST_POINTS = 800;
const LONGEST_LABEL = 17;

// Colours are functions, so that they follow a change between light and dark.
const colour = (name) => () => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
export const series = (index) => colour(`series-${index % 6}`);

function applyTheme() {
  Chart.defaults.color = colour("muted")();
  for (const chart of Object.values(Chart.instances)) chart.update();
}
Object.assign(Chart.defaults, { animation: false, maintainAspectRatio: false, locale: "en" });
Chart.defaults.font.family = getComputedStyle(document.documentElement).fontFamily;
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", applyTheme);
applyTheme();

export function forgetDetachedCharts() {
  for (const chart of Object.values(Chart.instances)) if (!chart.canvas.isConnected) chart.destroy();
}

/** A line through at most MOST_POINTS of the points, in a band if they have `margins`. */
export function line(label, xs, ys, index = 0, { margins, ...more } = {}) {
  const step = Math.ceil(xs.length / MOST_POINTS);
  const isKept = (_, i) => i % step === 0 || i === xs.length - 1;
  const data = xs.map((x, i) => ({ x, y: ys[i] })).filter(isKept);
  return { label, data, margins: margins?.filter(isKept), showLine: true, pointRadius: 0, borderWidth: 2, borderJoinStyle: "round", borderColor: series(index), backgroundColor: series(index), clip: 8, ...more };
}

export const guide = (xs, ys) => line("", xs, ys, 5, { borderWidth: 1, borderDash: [4, 4], pointHoverRadius: 0 });

export const marker = (label) => line(label, [], [], 1, { pointRadius: 6, pointHoverRadius: 7, borderColor: colour("card"), order: -1 });

export const PERCENT = { callback: (value) => `${number(100 * value)}%` };
export const share = (title) => ({ title, min: 0, max: 1, ticks: { stepSize: 0.25, ...PERCENT } });

/** `spell` writes an x for the tooltip. */
export function lines(description, datasets, x, y, { legend = false, short = false, spell = (value) => number(value, 4) } = {}) {
  const label = ({ dataset, raw, dataIndex }) => `${dataset.label} (${spell(raw.x)}, ${withInterval(raw.y, dataset.margins?.[dataIndex])})`;
  return draw(description, "scatter", { datasets }, short, {
    scales: { x: axis(x), y: axis(y) },
    interaction: { mode: "nearest", intersect: false },
    plugins: { legend: key(legend), tooltip: { filter: ({ dataset }) => dataset.label, callbacks: { label } } },
  });
}

/** `groups` each hold a label, one value per category, and perhaps their margins for whiskers. */
export function bars(description, categories, groups, values, { sideways = false, colours = series, skipLabels = false } = {}) {
  const datasets = groups.map(([label, data, margins], index) => ({ label, data, margins, backgroundColor: colours(index), borderRadius: 2, maxBarThickness: 18 }));
  const cut = (text) => (text.length > LONGEST_LABEL ? `${text.slice(0, LONGEST_LABEL - 1)}…` : text);
  const names = axis({ grid: { display: false }, ticks: { callback: (index) => cut(categories[index]), autoSkip: skipLabels, maxTicksLimit: 99 } });
  const label = ({ dataset, raw, dataIndex }) => (dataset.margins ? `${dataset.label}: ${withInterval(raw, dataset.margins[dataIndex])}` : undefined);
  const element = draw(description, "bar", { labels: categories, datasets }, true, {
    indexAxis: sideways ? "y" : "x",
    scales: sideways ? { x: axis(values), y: names } : { x: names, y: axis(values) },
    plugins: { legend: key(groups.length > 1), tooltip: { callbacks: { label } } },
  });
  if (sideways) element.style.height = `${Math.max(170, 60 + categories.length * Math.max(19, 8 * Math.min(groups.length, 4)))}px`;
  return element;
}

function axis({ title, ticks, ...rest }) {
  return {
    title: { display: Boolean(title), text: title, color: colour("muted") },
    grid: { color: colour("line"), tickLength: 6, tickColor: "transparent" },
    border: { display: false },
    ticks: { color: colour("muted"), maxTicksLimit: 6, maxRotation: 0, ...ticks },
    ...rest,
  };
}

const key = (display) => ({ display, position: "bottom", labels: { boxWidth: 9, boxHeight: 9, filter: ({ text }) => text } });

/** The chart's box. Its `chart` property is the Chart. */
function draw(description, type, data, short, options) {
  const canvas = h("canvas", { role: "img", "aria-label": description });
  const box = h(short ? "div.chart.short" : "div.chart", canvas);
  box.chart = new Chart(canvas, { type, data, options, plugins: [intervals] });
  return box;
}
