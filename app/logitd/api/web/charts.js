// Chart.js, in the page's colours.

import { h } from "./dom.js";
import { count, number, percent } from "./format.js";
import { intervals, withInterval } from "./intervals.js";
import { onPaper } from "./medium.js";

const MOST_POINTS = 800;
const LONGEST_LABEL = 17; // under a bar
export const MOST_SERIES = 12; // each has a colour of its own

// Colours are functions, so that they follow a change between light and dark.
const colour = (name) => () => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
export const series = (index) => colour(`series-${index % MOST_SERIES}`);

function applyTheme() {
  Chart.defaults.color = colour("muted")();
  for (const chart of Object.values(Chart.instances)) chart.update();
}
Object.assign(Chart.defaults, { animation: false, maintainAspectRatio: false, locale: "en" });
if (onPaper) Chart.defaults.set({ devicePixelRatio: 2.5, font: { size: 10 } }); // a printer is sharper than a screen
Chart.defaults.font.family = getComputedStyle(document.documentElement).fontFamily;
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", applyTheme);
applyTheme();

/** Those inside an element marked `data-kept` stay, since it will be shown again. */
export function forgetDetachedCharts() {
  for (const chart of Object.values(Chart.instances)) if (!chart.canvas.isConnected && !chart.canvas.closest("[data-kept]")) chart.destroy();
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
    scales: { x: axis({ ...x, ticks: { autoSkipPadding: 10, ...x.ticks } }), y: axis(y) },
    interaction: { mode: "nearest", intersect: false },
    plugins: { legend: key(legend), tooltip: { filter: ({ dataset }) => dataset.label, callbacks: { label } } },
  });
}

/** `groups` each hold a label, one value per category, and perhaps their margins for whiskers. Only names are shortened. */
export function bars(description, categories, groups, values, { sideways = false, colours = series, skipLabels = false, isNamed = true } = {}) {
  const datasets = groups.map(([label, data, margins], index) => ({ label, data, margins, backgroundColor: colours(index), borderRadius: 2, maxBarThickness: 18 }));
  function callback(index) {
    const letters = Math.floor((0.5 * this.chart.width - 14) / (0.56 * Chart.defaults.font.size)); // an axis gets half the chart at most
    return isNamed ? shortened(categories[index], Math.max(letters, 8)) : categories[index];
  }
  const names = axis({ grid: { display: false }, ticks: { callback, autoSkip: skipLabels, maxTicksLimit: 99 } });
  const label = ({ dataset, raw, dataIndex }) => (dataset.margins ? `${dataset.label}: ${withInterval(raw, dataset.margins[dataIndex])}` : undefined);
  const element = draw(description, "bar", { labels: categories, datasets }, true, {
    indexAxis: sideways ? "y" : "x",
    scales: sideways ? { x: axis(values), y: names } : { x: names, y: axis(values) },
    plugins: { legend: key(groups.length > 1), tooltip: { callbacks: { label } } },
  });
  if (sideways) element.style.setProperty("--height", `${Math.max(onPaper ? 110 : 170, 60 + categories.length * Math.max(19, 4 * groups.length + 4))}px`);
  return element;
}

/** Per bin, its rows as a bar and the rate of the positive class as a dot. The dots of `joined` bins have a line. */
export function rateChart(description, { labels, rows, rates, joined }) {
  const segment = { borderColor: ({ p0DataIndex, p1DataIndex }) => (joined[p0DataIndex] && joined[p1DataIndex] ? undefined : "transparent") };
  const datasets = [
    { type: "line", label: "Event rate", data: rates, yAxisID: "rate", segment, borderWidth: 2, pointRadius: 3.5, clip: 8, borderColor: series(1), backgroundColor: series(1) },
    { label: "Rows", data: rows, yAxisID: "y", backgroundColor: colour("line"), hoverBackgroundColor: colour("edge"), borderRadius: 2, maxBarThickness: 44 },
  ];
  const label = ({ dataset, raw }) => `${dataset.label}: ${dataset.type === "line" ? percent(raw) : count(raw)}`;
  return draw(description, "bar", { labels, datasets }, true, {
    scales: {
      x: axis({ grid: { display: false }, ticks: { callback: (index) => shortened(labels[index], LONGEST_LABEL), autoSkip: false, maxRotation: 90 } }),
      rate: axis({ beginAtZero: true, position: "left", ticks: PERCENT }),
      y: axis({ position: "right", grid: { display: false } }),
    },
    interaction: { mode: "index", intersect: false },
    plugins: { legend: key(true), tooltip: { callbacks: { label } } },
  });
}

/** The middle goes, since names that start alike differ at their ends. */
function shortened(text, most) {
  const [letters, kept] = [[...text], Math.floor(most / 4)];
  return letters.length > most ? `${letters.slice(0, most - kept - 1).join("")}…${letters.slice(-kept).join("")}` : text;
}

function axis({ title, ticks, ...rest }) {
  return {
    title: { display: Boolean(title), text: title, color: colour("muted") },
    grid: { color: colour("line"), tickLength: 6, tickColor: "transparent" },
    border: { display: false },
    // A tick at an axis's very end would print over the round one beside it.
    ticks: { color: colour("muted"), maxTicksLimit: 6, maxRotation: 0, includeBounds: false, ...ticks },
    ...rest,
  };
}

const key = (display) => ({ display, position: "bottom", maxHeight: 400, labels: { boxWidth: 9, boxHeight: 9, filter: ({ text }) => text } });

/** A Chart.js plugin: the box grows by its legend's height, so that many classes do not squeeze the plot. */
const roomForLegend = {
  id: "roomForLegend",
  afterLayout: ({ canvas, legend }) => canvas.parentElement?.style.setProperty("--legend", `${legend.lineWidths && legend.options.display ? 22 * (legend.lineWidths.length - 1) : 0}px`),
};

/** The chart's box. Its `chart` property is the Chart. */
function draw(description, type, data, short, options) {
  const canvas = h("canvas", { role: "img", "aria-label": description });
  const box = h(short ? "div.chart.short" : "div.chart", canvas);
  box.chart = new Chart(canvas, { type, data, options, plugins: [intervals, roomForLegend] });
  return box;
}
