// Building blocks. Text enters the page only as text nodes, so a name can never become markup.

const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const greatest = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const least = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const present = (content) => content.flat(Infinity).filter((part) => part || part === 0);
const sentences = (...content) => present(content).join(" ");

function assemble(element, attributes, content = []) {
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
const quiet = (...content) => html("span", { class: "quiet" }, content);

/** Replace an element's content. Keyboard focus passes to the successor with the same data-key. */
function fill(element, ...content) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  element.replaceChildren(...present(content));
  if (key) element.querySelector(`[data-key="${key}"]`)?.focus({ preventScroll: true });
  return element;
}

/** Unlike `disabled`, this does not throw keyboard focus off the button. */
const enable = (id, enabled) => byId(id).setAttribute("aria-disabled", !enabled);

function meter(share, color = "var(--trunk)") {
  const width = share > 0 ? `max(3px, ${100 * share}%)` : "0";
  return html("span", { class: "meter" }, html("span", { style: `width:${width};background:${color}` }));
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** The stretches of equal neighbours, each with its first and last position. */
function runsOf(values) {
  const runs = [];
  values.forEach((value, i) => {
    if (i > 0 && value === values[i - 1]) runs.at(-1).last = i;
    else runs.push({ value, first: i, last: i });
  });
  return runs;
}
