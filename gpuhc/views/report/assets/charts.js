// Scales, axes and geometry. A chart's unit is one CSS pixel.

const LETTER_WIDTH = 6.4;

/** A hidden chart has no width of its own. */
const widthOf = (chart) => Math.max(chart.clientWidth, 140);

function sized(chart, width, height) {
  chart.setAttribute("viewBox", `0 0 ${width} ${height}`);
  return chart;
}

/** A chart that `drawCharts` fills once the page has given it a width. */
const chartToFit = (attributes, draw) => Object.assign(svg("svg", attributes), { draw });

function drawCharts(container) {
  const charts = [...container.querySelectorAll("svg")];
  const widths = charts.map(widthOf);
  charts.forEach((chart, i) => chart.draw(chart, widths[i]));
}

function label(x, y, text, anchor = "start", attributes = {}) {
  return svg("text", { x, y, dy: "0.35em", "text-anchor": anchor, ...attributes }, text);
}

const sidewaysLabel = (y, text) => label(0, 0, text, "middle", { transform: `translate(7,${y}) rotate(-90)` });
const line = (x1, y1, x2, y2, attributes) => svg("line", { x1, y1, x2, y2, ...attributes });

function linearScale(low, high, from, to) {
  const span = high - low || 1;
  const scale = (value) => from + ((value - low) / span) * (to - from);
  scale.invert = (position) => low + ((position - from) / (to - from)) * span;
  /** About `count` round values, each with its text. */
  scale.ticks = (count) => {
    const power = 10 ** Math.floor(Math.log10(span / count));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power * 1.4 >= span / count);
    const first = Math.ceil(low / step - 1e-9);
    const length = clamp(Math.floor(high / step + 1e-9) - first + 1, 0, 4 * count);
    return Array.from({ length }, (_, i) => (first + i) * step)
      .map((value) => [value, formatNumber(value, 12, { compact: step >= 1e5 })]);
  };
  return scale;
}

const roomForTicks = (ticks) => 10 + LETTER_WIDTH * greatest([2, ...ticks.map(([, text]) => text.length)]);

/** Horizontal grid lines from `left` to `right`, with their values on the left. */
const valueAxis = (y, ticks, left, right) => ticks.map(([value, text]) => [
  line(left, y(value), right, y(value), { class: "grid" }),
  label(left - 7, y(value), text, "end"),
]);

/** A pointer event's position in the chart's own units. */
function pointerAt(chart, event) {
  return new DOMPoint(event.clientX, event.clientY).matrixTransform(chart.getScreenCTM().inverse());
}

/** The reverse of `pointerAt`. */
function onScreen(chart, x, y) {
  const point = new DOMPoint(x, y).matrixTransform(chart.getScreenCTM());
  return { clientX: point.x, clientY: point.y };
}

function distanceToBox({ x, y }, xs, ys) {
  const away = (value, [a, b]) => value - clamp(value, Math.min(a, b), Math.max(a, b));
  return Math.hypot(away(x, xs), away(y, ys));
}

/** The item at the least distance, or null if none is within reach. */
function nearest(items, reach, distanceOf) {
  let [found, best] = [null, reach];
  for (const item of items) {
    const distance = distanceOf(item);
    if (distance < best) [found, best] = [item, distance];
  }
  return found;
}
