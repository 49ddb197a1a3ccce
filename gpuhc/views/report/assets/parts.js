// Building blocks. Text enters the page only as text nodes, so a name can never become markup.

const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const greatest = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const least = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const present = (content) => content.flat(Infinity).filter((part) => part != null && part !== false);

function assemble(element, attributes, content) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value != null) element.setAttribute(name, value);
  }
  element.append(...present(content));
  return element;
}

const html = (tag, attributes, ...content) => assemble(document.createElement(tag), attributes, content);
const svg = (tag, attributes, ...content) => (
  assemble(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, content)
);

/** Replace an element's content. Keyboard focus passes to the successor with the same data-key. */
function fill(element, ...content) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  element.replaceChildren(...present(content));
  if (key) element.querySelector(`[data-key="${key}"]`)?.focus({ preventScroll: true });
  return element;
}

/** Unlike `disabled`, this does not throw keyboard focus off the button. */
const enable = (id, enabled) => byId(id).setAttribute("aria-disabled", !enabled);

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

// Numbers and words

const numberFormats = new Map();

function formatNumber(value, digits = 4) {
  if (value === null) return "–";
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e15)) {
    return Number(value.toPrecision(digits)).toExponential().replaceAll("-", "−");
  }
  const shown = size >= 10 ** digits ? 21 : digits;
  if (!numberFormats.has(shown)) {
    numberFormats.set(shown, new Intl.NumberFormat("en-US", { maximumSignificantDigits: shown }));
  }
  return numberFormats.get(shown).format(shown > digits ? Math.round(value) : value || 0).replace("-", "−");
}

/** A format that gives a column's values the same number of decimals, but for a few longer ones. */
function columnFormat(values, digits) {
  const sizes = values.filter((value) => value).map(Math.abs);
  const largest = greatest([0, ...sizes]);
  if (largest && (largest < 1e-3 || largest >= 1e15)) return (value) => formatNumber(value, digits);
  const most = clamp(digits - 1 - Math.floor(Math.log10(largest || 1)), 0, 8);
  let decimals = 0;
  const needMore = () => sizes.filter((size) => Number(size.toFixed(decimals)) !== size).length;
  while (decimals < most && needMore() > 0.05 * sizes.length) decimals += 1;
  const format = new Intl.NumberFormat("en-US", {
    minimumFractionDigits: decimals, maximumFractionDigits: most, useGrouping: largest >= 1e4,
  });
  return (value) => (value === null ? "–" : format.format(value).replace("-", "−"));
}

const formatScore = (value, decimals = 2) => (
  value === null ? "–" : Number(value.toFixed(decimals)).toFixed(decimals).replace("-", "−")
);

function formatShare(share) {
  if (share > 0 && share < 0.005) return "<1%";
  return share >= 0.995 && share < 1 ? ">99%" : `${Math.round(100 * share)}%`;
}

const counted = (count, noun = word) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;

function shortened(text, length) {
  const letters = [...text];
  const tail = Math.floor(length / 3);
  if (letters.length <= length) return text;
  return `${letters.slice(0, length - 1 - tail).join("")}…${letters.slice(-tail).join("")}`;
}

// Clusters

const textColorOn = (color) => (report.paleColors.includes(color) ? "#22272e" : "#fff");
const chipStyle = (number) => `background:${colorOf(number)};color:${textColorOn(colorOf(number))}`;
const chip = (number) => html("span", { class: "chip", style: chipStyle(number) }, String(number));

/** A chip that selects its cluster everywhere. */
function clusterButton({ number, node, size }) {
  if (node === null) return chip(number);
  const name = `Cluster ${number}, ${counted(size)}`;
  return html("button", {
    class: "chip", style: chipStyle(number), "data-key": `cluster-${number}`,
    title: name, "aria-label": name, "aria-pressed": state.selected === node,
    click: () => change({ selected: state.selected === node ? null : node }),
  }, String(number));
}

/** A cluster's number in a ring of its colour, which stands out among its own dots too. */
function badge({ x, y }, number) {
  const half = Math.max(10, 4 + 3.6 * String(number).length);
  return svg("g", { class: "badge inert" },
    svg("rect", {
      x: x - half, y: y - 10, width: 2 * half, height: 20, rx: 10,
      fill: "#fff", stroke: colorOf(number), "stroke-width": 2.5,
    }),
    label(x, y, String(number), "middle", { class: "strong" }));
}

const nameList = (members) => members.map((row) => (
  html("li", { style: `--color:${colorOf(clusterOf(row))}` }, shortened(row.name, 80))
));

function meter(share, color = "var(--trunk)") {
  const width = share > 0 ? `max(3px, ${100 * share}%)` : "0";
  return html("span", { class: "meter" }, html("span", { style: `width:${width};background:${color}` }));
}

// Charts

function sized(chart, width, height) {
  chart.setAttribute("viewBox", `0 0 ${width} ${height}`);
  return chart;
}

function label(x, y, text, anchor = "start", attributes = {}) {
  return svg("text", { x, y, dy: "0.35em", "text-anchor": anchor, ...attributes }, text);
}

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
    return Array.from({ length }, (_, i) => [(first + i) * step, tickText((first + i) * step, step)]);
  };
  return scale;
}

function tickText(value, step) {
  const short = [[1e9, "bn"], [1e6, "M"]].find(([unit]) => unit / 10 <= step && step < 1000 * unit);
  if (short && value) return formatNumber(value / short[0], 12) + short[1];
  return formatNumber(value, 12);
}

/** Horizontal grid lines from `left` to `right`, with their values on the left. */
const valueAxis = (y, count, left, right) => y.ticks(count).map(([value, text]) => [
  line(left, y(value), right, y(value), { class: "grid" }),
  label(left - 7, y(value), text, "end"),
]);

/** A pointer event's position in the chart's own units. */
function pointerAt(chart, event) {
  return new DOMPoint(event.clientX, event.clientY).matrixTransform(chart.getScreenCTM().inverse());
}

function showTooltip(event, lines) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !lines;
  if (!lines) return;
  tooltip.textContent = present(lines).map((text) => shortened(text, 160)).join("\n");
  const x = Math.min(event.clientX + 14, document.documentElement.clientWidth - 330);
  const below = event.clientY + 18 + tooltip.offsetHeight < innerHeight;
  tooltip.style.left = `${Math.max(4, x)}px`;
  tooltip.style.top = `${below ? event.clientY + 16 : event.clientY - 12 - tooltip.offsetHeight}px`;
}

const tooltipOf = (...lines) => ({
  pointermove: (event) => showTooltip(event, lines),
  pointerleave: () => showTooltip(),
});
