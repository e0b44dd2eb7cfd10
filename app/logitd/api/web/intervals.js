// Uncertainty in a chart. A dataset's `margins` say how far each value's interval reaches on either side.

import { number } from "./format.js";

const CAP = 3; // pixels, on either side of a whisker's end

export const withInterval = (value, margin) => (margin == null ? number(value, 4) : `${number(value)} ± ${number(margin, 2)}`);

/** A Chart.js plugin: a band under each line, and whiskers over bars. */
export const intervals = {
  id: "intervals",
  beforeDatasetsDraw: (chart) => paint(chart, "scatter", band),
  afterDatasetsDraw: (chart) => paint(chart, "bar", whiskers),
};

function paint(chart, type, painter) {
  const metas = chart.getSortedVisibleDatasetMetas().filter((meta) => meta.type === type && chart.data.datasets[meta.index].margins);
  for (const meta of metas) {
    const { margins } = chart.data.datasets[meta.index];
    const [across, along] = [meta.iScale.axis, meta.vScale.axis];
    const end = (index, side) => ({
      [across]: meta.data[index][across],
      [along]: meta.vScale.getPixelForValue(meta.controller.getParsed(index)[along] + side * margins[index]),
    });
    chart.ctx.save();
    chart.ctx.beginPath();
    painter(chart.ctx, margins.map((_, index) => [end(index, -1), end(index, 1)]), meta, metas.length === 1);
    chart.ctx.restore();
  }
}

function band(context, ends, meta, isAlone) {
  for (const { x, y } of [...ends.map(([low]) => low), ...ends.map(([, high]) => high).reverse()]) context.lineTo(x, y);
  context.fillStyle = meta.dataset.options.borderColor;
  context.globalAlpha = isAlone ? 0.25 : 0.11;
  context.fill();
}

function whiskers(context, ends, meta, isAlone) {
  const cap = isAlone ? CAP : 0; // bars side by side are too thin for one
  const [dx, dy] = meta.iScale.isHorizontal() ? [cap, 0] : [0, cap];
  for (const [low, high] of ends) {
    context.moveTo(low.x, low.y);
    context.lineTo(high.x, high.y);
    for (const { x, y } of [low, high]) {
      context.moveTo(x - dx, y - dy);
      context.lineTo(x + dx, y + dy);
    }
  }
  context.strokeStyle = getComputedStyle(document.body).color;
  context.globalAlpha = 0.7;
  context.stroke();
}
