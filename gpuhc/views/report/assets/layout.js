// Where a dendrogram's branches stand. Positions along the tree run from 0 to 1, and `view` is the
// stretch that is in sight.

// Where tips get crowded, a branch narrower than this is drawn as one counted wedge.
const NARROWEST_OPEN_BRANCH = 30;
const NAME_SPACING = 10.5;
const STRIP_HEIGHT = 20;
const BAR_HEIGHT = 12;

const leftEdge = (node) => tree.edges[firstTip[node]];
const rightEdge = (node) => tree.edges[lastTip[node] + 1];
// Parts that never joined hang from a line above the highest merge.
const heightOf = (node) => tree.heights[node] ?? tree.rootHeight;

class Layout {
  constructor(view, width, height, detailed) {
    Object.assign(this, { view, width, height, detailed });
    const [from, to] = view;
    // Zooming in also stretches the heights, to fit the branches that are whole in sight.
    const isWhole = (node) => leftEdge(node) > from - 1e-9 && rightEdge(node) < to + 1e-9;
    const isTipInSight = (node) => node < tipCount && rightEdge(node) > from && leftEdge(node) < to;
    const tallest = greatest(tree.sizes.map((_, node) => (isWhole(node) || isTipInSight(node) ? heightOf(node) : 0)));
    this.top = 1.025 * (tallest || heightOf(root) || 1);
    this.floor = tipCount < leafCount ? this.lowestShown() : 0;
    this.ticks = linearScale(this.floor, Math.min(this.top, 1.04 * tree.top), 0, 1).ticks(6);
    this.left = detailed ? roomForTicks(this.ticks) + (width > 500 ? 24 : 6) : 4;
    this.right = width - (detailed ? 62 : 4);
    this.x = linearScale(from, to, this.left, this.right);
    this.openBranches();
    this.chooseLabels();
    this.bars = detailed ? report.annotations : [];
    this.ground = height - STRIP_HEIGHT - 4 - this.labelRoom - BAR_HEIGHT * this.bars.length;
    this.y = linearScale(this.floor, this.top, this.ground, 14);
  }

  /** Where the merges in sight crowd near the top, as those of embeddings do, the axis starts below them. */
  lowestShown() {
    const [from, to] = this.view;
    const isWide = (node) => Math.min(rightEdge(node), to) - Math.max(leftEdge(node), from) > ((to - from) * NARROWEST_OPEN_BRANCH) / this.width;
    const merges = tree.heights.filter((height, node) => node >= tipCount && height !== null && isWide(node));
    const lowest = least([...merges, ...cuts.map(({ height }) => height ?? Infinity)]);
    const floor = lowest - 0.3 * (this.top - lowest);
    return lowest < this.top && floor > this.top / 3 ? floor : 0;
  }

  openBranches() {
    const [from, to] = this.view;
    const spacing = (this.right - this.left) / (tipCount * (to - from));
    // Leaves can do without their names, but branches cannot do without their counts.
    const crowded = spacing < (this.detailed && tipCount < leafCount ? 2 * NAME_SPACING : 1.4);
    const narrowest = this.detailed ? NARROWEST_OPEN_BRANCH : NARROWEST_OPEN_BRANCH / 3;
    this.open = [];
    this.closed = [];
    for (const pending = [root]; pending.length;) {
      const node = pending.pop();
      if (rightEdge(node) <= from || leftEdge(node) >= to) continue;
      const isPlain = state.cut.nodeClusters[node] > 0 || state.cut.k > state.cut.clusters.length;
      if (node < tipCount || (crowded && this.room(node) < narrowest && isPlain)) {
        this.closed.push(node);
      } else {
        this.open.push(node);
        pending.push(childrenOf(node)[1], childrenOf(node)[0]);
      }
    }
    this.isClosed = new Set(this.closed);
  }

  chooseLabels() {
    const roomy = this.closed.filter((node) => this.room(node) >= NAME_SPACING);
    // A name here and there would only puzzle, but a wedge needs its count.
    const few = roomy.length < this.closed.length / 3;
    const named = roomy.filter((node) => (tree.sizes[node] > 1 ? this.detailed : !few));
    this.labels = named.map((node) => {
      const name = nameOf(node);
      if (name !== undefined) return { node, text: shortened(name, this.detailed ? 24 : 14), isName: true };
      const { title = "", isWhole = true } = branchTitle(node) ?? {};
      const words = isWhole && title.length <= 20 ? title : `${title.slice(0, 20).replace(/, [^,]*$/, "")}…`;
      return { node, text: sentences(words, `(${formatNumber(tree.sizes[node])})`), isName: Boolean(title) };
    });
    const longest = greatest(this.labels.map(({ text }) => text.length));
    this.upright = this.labels.every(({ node, text }) => LETTER_WIDTH * text.length < this.room(node));
    this.labelRoom = this.labels.length === 0 ? 0 : this.upright ? 20 : 10 + 0.92 * LETTER_WIDTH * longest;
  }

  room(node) {
    return this.x(rightEdge(node)) - this.x(leftEdge(node));
  }

  position(node) {
    return this.x(this.isClosed.has(node) ? (leftEdge(node) + rightEdge(node)) / 2 : tree.positions[node]);
  }

  /** Far off the chart, browsers lose precision or drop the line. */
  level(node) {
    return clamp(this.y(heightOf(node)), -50, this.ground - (this.floor && tree.sizes[node] > 1 ? 8 : 0));
  }

  /** The branch that a point of the chart stands for, or null. */
  nodeAt(point, reach) {
    if (point.x < this.left || point.x > this.right) return null;
    const tip = this.closed.find((node) => this.x(leftEdge(node)) <= point.x && point.x <= this.x(rightEdge(node)));
    if (tip !== undefined && point.y > Math.min(this.level(tip), this.ground - 2)) return tip;
    const lines = this.open.flatMap((node) => [
      [node, childrenOf(node).map((side) => this.position(side)), [this.level(node), this.level(node)]],
      ...childrenOf(node).map((side) => (
        [side, [this.position(side), this.position(side)], [this.level(node) + 3, this.level(side)]]
      )),
    ]);
    return nearest(lines, reach, ([, xs, ys]) => distanceToBox(point, xs, ys))?.[0] ?? null;
  }
}
