// What Python computed, and the few things that the reader can change.
// A node is an index into the drawn tree: its tips from left to right, then its merges.

const report = JSON.parse(document.getElementById("report-data").textContent);
const { tree, word } = report;
const tipCount = tree.children.length + 1;
const root = 2 * tipCount - 2;
const rows = report.rows.map(([name, tip, x, y, ...cells], index) => (
  { index, name, tip, x, y, cells }
));
const clusteredRows = rows.filter((row) => row.tip !== null);

const parents = Array(root + 1).fill(null);
const firstTip = Array.from({ length: tipCount }, (_, tip) => tip);
const lastTip = [...firstTip];
tree.children.forEach(([left, right], merge) => {
  parents[left] = parents[right] = tipCount + merge;
  firstTip.push(firstTip[left]);
  lastTip.push(lastTip[right]);
});
const rowOfTip = new Map(clusteredRows.map((row) => [row.tip, row]));

const childrenOf = (node) => tree.children[node - tipCount];
const holds = (node, tip) => firstTip[node] <= tip && tip <= lastTip[node];
const rowsOf = (node) => clusteredRows.filter((row) => holds(node, row.tip));
const nameOf = (node) => (tree.sizes[node] === 1 ? rowOfTip.get(node)?.name : undefined);

for (const cut of report.cuts) cut.colors = new Map([...cut.colors, ...cut.rowColors ?? []]);

const state = {
  cut: report.cuts.find((cut) => cut.k === report.k),
  // Where the reader has dragged the cut line, or null for the cut's own height.
  height: null,
  selected: null,
  hovered: null,
  // The rows that match the search.
  found: [],
  // While stepping through the merges, how many have happened.
  step: null,
};
const listeners = [];

/** Call `draw` now, and whenever one of the named parts of the state changes. */
function follow(keys, draw) {
  listeners.push({ keys, draw });
  draw();
}

/** What the reader is looking at, which must stay put when the sections above it grow. */
function anchor(changes) {
  if (changes.height) return document.getElementById("dendrogram");
  if (scrollY < 100) return document.body;
  const sections = [...document.querySelectorAll("section")];
  return sections.findLast((section) => section.getBoundingClientRect().top < innerHeight / 2) ?? document.body;
}

function change(changes) {
  const changed = Object.keys(changes).filter((key) => state[key] !== changes[key]);
  const held = changed.includes("cut") || changed.includes("selected") ? anchor(changes) : null;
  const before = held?.getBoundingClientRect().top;
  Object.assign(state, changes);
  for (const { keys, draw } of listeners) {
    if (keys.some((key) => changed.includes(key))) draw();
  }
  if (held) scrollBy(0, held.getBoundingClientRect().top - before);
}

function chooseK(k) {
  const cut = report.cuts.find((candidate) => candidate.k === k);
  if (cut) change({ cut, height: null, step: null });
}

/** 0 for a row that was left out. */
function clusterOf(row) {
  if (row.tip === null) return 0;
  return state.cut.rowClusters?.[row.index] ?? state.cut.nodeClusters[row.tip];
}

const colorOf = (number) => state.cut.colors.get(number);
const nodeColor = (node) => colorOf(state.cut.nodeClusters[node]);
