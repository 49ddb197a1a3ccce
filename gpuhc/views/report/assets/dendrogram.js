// Draws the tree. Positions along it run from 0 to 1, and `view` is the stretch that is in sight.

// Where tips get crowded, a branch narrower than this is drawn as one counted wedge.
const NARROWEST_OPEN_BRANCH = 30;
const NAME_SPACING = 10.5;

const leftEdge = (node) => tree.edges[firstTip[node]];
const rightEdge = (node) => tree.edges[lastTip[node] + 1];

class Dendrogram {
  constructor(chart, { width, height, detailed }) {
    Object.assign(this, { chart, width, height, detailed, view: [0, 1] });
    const ticks = linearScale(0, tree.heights[root], 0, 1).ticks(6);
    const tickRoom = 6.4 * greatest([4, ...ticks.map(([, text]) => text.length)]);
    this.left = detailed ? 32 + tickRoom : 4;
    this.right = width - (detailed ? 42 + tickRoom : 4);
    this.axis = svg("g");
    this.picture = svg("g");
    this.marks = svg("g", { class: "inert" });
    const visible = { x: this.left - 3, width: this.right - this.left + 6, height };
    fill(sized(chart, width, height),
      svg("clipPath", { id: `${chart.id}-visible` }, svg("rect", visible)),
      this.axis,
      svg("g", { "clip-path": `url(#${chart.id}-visible)` }, this.picture, this.marks));
  }

  get cutHeight() {
    return state.height ?? state.cut.height;
  }

  draw() {
    this.layOut();
    const cutY = Math.max(this.y(this.cutHeight), 0);
    const showsClusters = state.step === null && state.cut.k > 1;
    const clusters = showsClusters ? state.cut.clusters.filter(({ node }) => node !== null) : [];
    fill(this.axis, this.detailed && [
      valueAxis(this.y, 6, this.left - 4, this.left),
      line(this.left - 4, this.y(this.top), this.left - 4, this.ground, { class: "axis" }),
      label(0, 0, "Height", "middle", { transform: `translate(7,${this.ground / 2}) rotate(-90)` }),
    ]);
    fill(this.picture,
      clusters.map(({ node }) => this.band(node, cutY, { fill: nodeColor(node), opacity: 0.07 })),
      this.branches(),
      !this.detailed && showsClusters && line(0, cutY, this.width, cutY, { class: "dashed" }),
      this.strip(clusters),
      this.tipLabels());
    this.drawMarks();
    this.afterDraw?.();
  }

  /** Decide which merges are open, and where everything stands. */
  layOut() {
    const [from, to] = this.view;
    this.x = linearScale(from, to, this.left, this.right);
    const spacing = (this.right - this.left) / (tipCount * (to - from));
    // Leaves can do without their names, but branches cannot do without their counts.
    const crowded = spacing < (!this.detailed ? 1.9 : tipCount < tree.sizes[root] ? 2 * NAME_SPACING : 2.5);
    const narrowest = this.detailed ? NARROWEST_OPEN_BRANCH : NARROWEST_OPEN_BRANCH / 3;
    this.open = [];
    this.closed = [];
    for (const pending = [root]; pending.length;) {
      const node = pending.pop();
      if (rightEdge(node) <= from || leftEdge(node) >= to) continue;
      const narrow = crowded && this.room(node) < narrowest && state.cut.nodeClusters[node] > 0;
      if (node < tipCount || narrow) {
        this.closed.push(node);
      } else {
        this.open.push(node);
        pending.push(childrenOf(node)[1], childrenOf(node)[0]);
      }
    }
    this.isClosed = new Set(this.closed);
    this.labels = this.chooseLabels();
    const longest = greatest([0, ...this.labels.map(({ text }) => text.length)]);
    this.upright = this.labels.every(({ node, text }) => 6.6 * text.length < this.room(node));
    const labelRoom = this.labels.length === 0 ? 0 : this.upright ? 20 : 10 + 6.4 * longest;
    this.ground = this.height - 24 - labelRoom;
    // Zooming in also stretches the heights, to fit the branches that are whole in sight.
    const slack = 1e-9;
    const whole = this.open.filter((node) => leftEdge(node) > from - slack && rightEdge(node) < to + slack);
    const tallest = greatest([0, ...[...whole, ...this.closed].map((node) => tree.heights[node])]);
    this.top = 1.04 * (tallest || tree.heights[root] || 1);
    this.y = linearScale(0, this.top, this.ground, 12);
  }

  room(node) {
    return this.x(rightEdge(node)) - this.x(leftEdge(node));
  }

  position(node) {
    const isTipLike = this.isClosed.has(node);
    return this.x(isTipLike ? (leftEdge(node) + rightEdge(node)) / 2 : tree.positions[node]);
  }

  /** Far off the chart, browsers lose precision or drop the line. */
  level(node) {
    return Math.max(this.y(tree.heights[node]), -50);
  }

  chooseLabels() {
    const collapsed = tipCount < tree.sizes[root] || this.closed.some((node) => node >= tipCount);
    const roomy = this.closed.filter((node) => this.room(node) >= NAME_SPACING);
    if (collapsed && !this.detailed) return [];
    // A name here and there would only puzzle, but a wedge needs its count.
    const few = roomy.length < this.closed.length / 3;
    return roomy.filter((node) => !few || tree.sizes[node] > 1).map((node) => {
      const name = nameOf(node);
      const text = name === undefined ? `(${formatNumber(tree.sizes[node])})` : shortened(name, this.detailed ? 20 : 14);
      return { node, text, isName: name !== undefined };
    });
  }

  elbow(child) {
    const parent = parents[child];
    return `M${this.position(child)},${this.level(child)}V${this.level(parent)}H${this.position(parent)}`;
  }

  wedge(node) {
    const half = 0.42 * Math.min(this.room(node), 200);
    const x = this.position(node);
    return `M${x - half},${this.ground}L${x},${this.level(node)}L${x + half},${this.ground}Z`;
  }

  link(node) {
    return childrenOf(node).map((child) => this.elbow(child)).join("");
  }

  branches() {
    const happened = (node) => state.step === null || node - tipCount < state.step;
    const spacing = (this.right - this.left) / this.closed.length;
    // The hundreds of lines in a chain would run together into a block.
    const stroke = Math.min(clamp(spacing / 4, 1, 1.8), spacing / 2.5);
    const paths = (nodes, shape, attributes) => (
      [...groupBy(nodes, (node) => (happened(node) ? nodeColor(node) : "var(--line)"))].map(([color, same]) => (
        svg("path", { d: same.map(shape).join(""), style: `color:${color}`, stroke: "currentColor", ...attributes })
      ))
    );
    // A cluster's stem has its colour up to the cut, so that a lone leaf has one too.
    const stem = (node) => {
      const top = clamp(this.y(this.cutHeight), Math.min(this.level(parents[node]), this.level(node)), this.level(node));
      return `M${this.position(node)},${this.level(node)}V${top}`;
    };
    const stems = state.step !== null ? [] : this.open.flatMap(childrenOf).filter((node) => (
      state.cut.nodeClusters[node] > 0 && state.cut.nodeClusters[parents[node]] === 0
    ));
    return [
      paths(this.open, (node) => this.link(node), { class: "links", fill: "none", "stroke-width": stroke }),
      paths(stems, stem, { fill: "none", "stroke-width": Math.max(stroke, 1) }),
      paths(this.closed.filter((node) => tree.sizes[node] > 1), (node) => this.wedge(node), {
        fill: "currentColor", "fill-opacity": 0.4, "stroke-width": 0.8, "stroke-linejoin": "round",
      }),
    ];
  }

  band(node, top, attributes, bottom = this.ground) {
    const x = Math.max(this.x(leftEdge(node)), 0) + 0.75;
    const width = Math.max(Math.min(this.x(rightEdge(node)), this.width) - x - 0.75, 0);
    return svg("rect", { x, y: top, width, height: Math.max(bottom - top, 0), ...attributes });
  }

  /** Each cluster's colour, number and size, along the foot of the chart. */
  strip(clusters) {
    const top = this.height - 20;
    const fits = (words, room) => 6.8 * words.length < room;
    const withSize = ({ number, size }) => `${number}: ${counted(size)}`;
    const showsSizes = clusters.every((cluster) => fits(withSize(cluster), this.room(cluster.node)));
    return clusters.map((cluster) => {
      const { node, number } = cluster;
      const from = Math.max(this.x(leftEdge(node)), this.left);
      const to = Math.min(this.x(rightEdge(node)), this.right);
      const text = present([showsSizes && withSize(cluster), String(number)]).find((words) => fits(words, to - from));
      const style = `fill:${textColorOn(nodeColor(node))}`;
      return svg("g", { class: "badge" },
        this.band(node, top, { fill: nodeColor(node), rx: 3 }, this.height),
        text && label((from + to) / 2, top + 10, text, "middle", { style }));
    });
  }

  tipLabels() {
    return this.labels.map(({ node, text, isName }) => {
      const place = `translate(${this.position(node)},${this.ground + (this.upright ? 12 : 6)})`;
      return label(0, 0, text, this.upright ? "middle" : "end", {
        class: isName ? "strong" : null,
        style: this.room(node) < 13 ? "font-size:10px" : null,
        transform: this.upright ? place : `${place} rotate(-90)`,
      });
    });
  }

  /** What is hovered, selected or found. It changes often, so it has a layer of its own. */
  drawMarks() {
    const outline = (node, attributes) => (
      this.band(node, Math.max(this.level(node) - 5, 0), { rx: 3, ...attributes }, this.ground + 3)
    );
    const pins = (tips, color) => svg("path", {
      class: "pins", fill: color, stroke: "#fff", "stroke-width": 0.8,
      d: [...new Set(tips)].map((tip) => `M${this.x(tree.positions[tip])},${this.ground}l-6,-13h12Z`).join(""),
    });
    const newest = state.step ? tipCount + state.step - 1 : null;
    const isTip = (node) => node !== null && node < tipCount;
    fill(this.marks,
      state.selected !== null && outline(state.selected, {
        class: "selection", fill: "rgb(34 39 46 / 3%)", stroke: "#22272e", "stroke-width": 1.3,
      }),
      state.hovered !== null && outline(state.hovered, { fill: "rgb(34 39 46 / 9%)" }),
      pins([...state.found.map((row) => row.tip), ...[state.hovered, state.selected].filter(isTip)], "#22272e"),
      newest !== null && svg("path", {
        class: "newest", d: this.link(newest), fill: "none", stroke: "#22272e", "stroke-width": 3,
      }));
  }

  /** The branch that a point of the chart stands for, or null. */
  nodeAt({ x, y }) {
    if (x < this.left || x > this.right) return null;
    const spans = (node) => this.x(leftEdge(node)) <= x && x <= this.x(rightEdge(node));
    if (y > this.height - 20) return state.cut.clusters.find(({ node }) => node !== null && spans(node))?.node ?? null;
    const tip = this.closed.find(spans) ?? null;
    if (tip !== null && y > Math.min(this.level(tip), this.ground - 2)) return tip;
    let nearest = null;
    let reach = 12;
    const offer = (node, [x1, x2], [y1, y2]) => {
      const away = (value, a, b) => value - clamp(value, Math.min(a, b), Math.max(a, b));
      const distance = Math.hypot(away(x, x1, x2), away(y, y1, y2));
      if (distance < reach) [nearest, reach] = [node, distance];
    };
    for (const node of this.open) {
      const sides = childrenOf(node);
      offer(node, sides.map((side) => this.position(side)), [this.level(node), this.level(node)]);
      for (const side of sides) {
        offer(side, [this.position(side), this.position(side)], [this.level(node) + 3, this.level(side)]);
      }
    }
    return nearest;
  }

  show(from, to) {
    const span = clamp(to - from, Math.min(1, 6 / tipCount), 1);
    const start = clamp((from + to - span) / 2, 0, 1 - span);
    this.view = [start, start + span];
    this.draw();
  }

  zoom(factor, center = (this.view[0] + this.view[1]) / 2) {
    const [from, to] = this.view;
    const shrink = Math.max(1 / factor, Math.min(1, 6 / tipCount) / (to - from));
    this.show(center + (from - center) * shrink, center + (to - center) * shrink);
  }

  zoomTo(node) {
    const margin = 0.04 * (rightEdge(node) - leftEdge(node));
    this.show(leftEdge(node) - margin, rightEdge(node) + margin);
  }

  /** Pan, and zoom out if need be, until the node is in sight. */
  reveal(node) {
    const [from, to] = this.view;
    if (from <= leftEdge(node) && rightEdge(node) <= to) return;
    const half = Math.max(to - from, rightEdge(node) - leftEdge(node)) / 2;
    const middle = (leftEdge(node) + rightEdge(node)) / 2;
    this.show(middle - half, middle + half);
  }
}
