// The drawn tree, the rows that the page holds, and the levels that group them.
// A node is an index into the drawn tree: its tips from left to right, then its merges.

const { tree } = report;
const tipCount = tree.children.length + 1;
const root = 2 * tipCount - 2;
const leafCount = tree.sizes[root];

// With one row, or with more separate parts than tips, no merge would be in sight.
const hasDendrogram = tipCount === leafCount ? root > 0 : tree.heights[tipCount] !== null;

const parents = Array(root + 1).fill(null);
const firstTip = Array.from({ length: tipCount }, (_, tip) => tip);
const lastTip = [...firstTip];
tree.children.forEach(([left, right], merge) => {
  parents[left] = parents[right] = tipCount + merge;
  firstTip.push(firstTip[left]);
  lastTip.push(lastTip[right]);
});

// A row that was left out of the tree has no tip.
const rows = parts.names.map((name, index) => ({ index, name, tip: parts.rows.tips[index] }));
const clusteredRows = rows.filter((row) => row.tip !== null);
const isSample = rows.length < report.rowCount;
const rowOfTip = [];
for (const row of clusteredRows) rowOfTip[row.tip] = row;

const childrenOf = (node) => tree.children[node - tipCount];
const holds = (node, tip) => tip !== null && firstTip[node] <= tip && tip <= lastTip[node];
const nameOf = (node) => (tree.sizes[node] === 1 ? rowOfTip[node]?.name : undefined);
const paletteColor = (index) => (index === null ? "var(--trunk)" : `var(--color-${index})`);

/** A split of the rows into the clusters of a cut, or into topics. Code 0 is for rows in none. */
class Level {
  constructor(part) {
    Object.assign(this, part);
  }

  codeOf(row) {
    if (row.tip === null) return 0;
    return this.byTip ? this.byTip[row.tip] : this.byRow[row.index];
  }

  /** The rows on this page, by code. */
  get members() {
    this.grouped ??= groupBy(clusteredRows, (row) => this.codeOf(row));
    return this.grouped;
  }

  color(code) {
    return paletteColor(code ? this.colors[code - 1] : null);
  }

  number(code) {
    return code && (this.numbers?.[code - 1] ?? code);
  }

  size(code) {
    return code ? this.sizes[code - 1] : this.leftOut;
  }

  medoid(code) {
    return rows[this.medoids[code - 1]];
  }

  /** The same for the same rows at any k, so that a name follows its cluster. */
  identity(code) {
    return `${this.size(code)}-${this.members.get(code)?.[0].index}`;
  }
}

const levels = Array.from({ length: report.levelCount }, (_, i) => new Level(parts[`level-${i}`]));
const cuts = parts.cuts.map((cut, i) => ({ ...cut, level: levels[i], outline: cut.outline.map((place) => levels[place]) }));
// The slider's cuts, by k. The suggested one need not be among them.
const stops = cuts.slice(0, report.stopCount);
const topicLevels = levels.slice(cuts.length);
const [ownCut, suggestedCut] = [cuts[report.ownCut], cuts[report.suggestedCut]];
