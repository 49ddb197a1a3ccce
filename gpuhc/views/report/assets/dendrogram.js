// Draws the tree, and moves the stretch of it that is in sight.

const NARROWEST_VIEW = Math.min(1, 6 / tipCount);
const cutHeight = () => state.height ?? state.cut.height;

class Dendrogram {
  /** `heightAt(width)` gives the chart's height. */
  constructor(chart, heightAt, detailed) {
    Object.assign(this, { chart, heightAt, detailed, view: [0, 1], marks: svg("g") });
    follow(["cut", "height", "step", "width", "titles"], () => this.draw());
    follow(["selected", "hovered", "found"], () => this.drawMarks());
  }

  draw() {
    const width = widthOf(this.chart);
    this.layout = new Layout(this.view, width, this.heightAt(width), this.detailed);
    const { left, right, height, y } = this.layout;
    const showsClusters = state.step === null;
    const cutY = cutHeight() === null ? null : y(cutHeight());
    this.runs = showsClusters ? runsOf(state.cut.nodeClusters.slice(0, tipCount)).filter(({ value }) => value) : [];
    const clip = `${this.chart.id}-visible`;
    fill(sized(this.chart, width, height),
      svg("clipPath", { id: clip }, svg("rect", { x: left - 3, width: right - left + 6, height })),
      this.detailed && this.axis(),
      svg("g", { "clip-path": `url(#${clip})` },
        cutY !== null && this.runs.map((run) => this.band(run, Math.max(cutY, 0), { fill: colorOf(run.value), opacity: 0.08 })),
        this.branches(cutY),
        this.annotationBars(),
        this.strip(),
        this.tipLabels(),
        this.marks),
      showsClusters && cutY > 0 && line(left - 4, cutY, right + 8, cutY, { class: "dashed" }));
    this.drawMarks();
    this.afterDraw?.();
  }

  axis() {
    const { left, ground, ticks, top, width, y } = this.layout;
    return svg("g", { class: "heights" },
      valueAxis(y, ticks, left - 4, left),
      tree.heights[root] === null && top >= tree.rootHeight && label(left - 11, y(tree.rootHeight), "∞", "end"),
      line(left - 4, y(top), left - 4, ground, { class: "axis" }),
      width > 500 && sidewaysLabel(ground / 2, "Height"));
  }

  link(node) {
    const { layout } = this;
    return childrenOf(node).map((side) => (
      `M${layout.position(side)},${layout.level(side)}V${layout.level(node)}H${layout.position(node)}`
    )).join("");
  }

  branches(cutY) {
    const { layout } = this;
    const { open, closed, ground } = layout;
    const happened = (node) => state.step === null || node - tipCount < state.step;
    const spacing = (layout.right - layout.left) / closed.length;
    // The hundreds of lines in a chain would run together into a block.
    const stroke = Math.min(clamp(spacing / 4, 1, 1.8), spacing / 2.2);
    const paths = (nodes, shape, attributes) => (
      [...groupBy(nodes, (node) => (happened(node) ? nodeColor(node) : "var(--line)"))].map(([color, same]) => (
        svg("path", { d: same.map(shape).join(""), style: `color:${color}`, stroke: "currentColor", fill: "none", ...attributes })
      ))
    );
    // A cluster's stem has its colour up to the cut, so that a lone leaf has one too.
    const stem = (node) => {
      const top = clamp(cutY ?? 0, Math.min(layout.level(parents[node]), layout.level(node)), layout.level(node));
      return `M${layout.position(node)},${layout.level(node)}V${top}`;
    };
    const stems = state.step !== null ? [] : open.flatMap(childrenOf).filter((node) => (
      state.cut.nodeClusters[node] > 0 && state.cut.nodeClusters[parents[node]] === 0
    ));
    const wedge = (node) => {
      const [x, half] = [layout.position(node), 0.42 * Math.min(layout.room(node), 200)];
      return `M${x - half},${ground}L${x},${layout.level(node)}L${x + half},${ground}Z`;
    };
    const joined = groupBy(open, (node) => tree.heights[node] !== null);
    return [
      paths(joined.get(true) ?? [], (node) => this.link(node), { class: "links", "stroke-width": stroke }),
      paths(joined.get(false) ?? [], (node) => this.link(node), { class: "unjoined", "stroke-dasharray": "2 3", "stroke-width": Math.min(stroke, 1) }),
      paths(stems, stem, { "stroke-width": Math.max(stroke, 1) }),
      paths(closed.filter((node) => tree.sizes[node] > 1), wedge, {
        fill: "currentColor", "fill-opacity": 0.4, "stroke-width": 0.8, "stroke-linejoin": "round",
      }),
    ];
  }

  /** The part of a run of tips that is in sight. */
  span({ first, last }) {
    const { x, left, right } = this.layout;
    return [clamp(x(leftEdge(first)), left - 4, right + 4), clamp(x(rightEdge(last)), left - 4, right + 4)];
  }

  band(run, top, attributes, bottom = this.layout.ground, gap = 1.5) {
    const [from, to] = this.span(run);
    const margin = Math.min(gap, (to - from) / 4) / 2;
    return svg("rect", { x: from + margin, y: top, width: to - from - 2 * margin, height: Math.max(bottom - top, 0), ...attributes });
  }

  annotationBars() {
    const { bars, height } = this.layout;
    return bars.map(({ tipCodes, colors }, i) => {
      const top = height - STRIP_HEIGHT - 2 - BAR_HEIGHT * (bars.length - i);
      return svg("g", { class: "annotation", "shape-rendering": "crispEdges" }, runsOf(tipCodes).filter(({ value }) => value !== null).map((run) => (
        this.band(run, top, { fill: paletteColor(colors[run.value]) }, top + BAR_HEIGHT - 2, 0)
      )));
    });
  }

  /** Each cluster's colour, number and size, along the foot of the chart. */
  strip() {
    const { height } = this.layout;
    const room = (run) => this.span(run)[1] - this.span(run)[0];
    const fits = (words, run) => 7 * words.length < room(run);
    const withSize = ({ value }) => `${numberOf(value)}: ${counted(state.cut.level.size(value))}`;
    const inSight = this.runs.filter((run) => room(run) > 0);
    const showsSizes = inSight.every((run) => fits(withSize(run), run));
    return inSight.map((run) => {
      const { level, titlesAreTraits } = state.cut;
      const title = titlesAreTraits ? givenTitle(level, run.value) : titleOf(level, run.value);
      const texts = present([title && `${numberOf(run.value)}: ${title}`, showsSizes && withSize(run), String(numberOf(run.value))]);
      const text = texts.find((words) => fits(words, run));
      const [from, to] = this.span(run);
      return svg("g", { class: "badge" },
        this.band(run, height - STRIP_HEIGHT, { fill: colorOf(run.value), rx: 3 }, height),
        text && label((from + to) / 2, height - 10, text, "middle", { style: `fill:${textColorOf(run.value)}` }));
    });
  }

  tipLabels() {
    const { layout } = this;
    return layout.labels.map(({ node, text, isName }) => {
      const place = `translate(${layout.position(node)},${layout.ground + (layout.upright ? 12 : 6)})`;
      return label(0, 0, text, layout.upright ? "middle" : "end", {
        class: isName ? "strong" : null,
        style: layout.room(node) < 13 ? "font-size:10px" : null,
        transform: layout.upright ? place : `${place} rotate(-90)`,
      });
    });
  }

  /** What is hovered, selected or found. It changes often, so it has a layer of its own. */
  drawMarks() {
    const { layout } = this;
    const { selected, hovered, found, step } = state;
    const around = (run, node, attributes) => (
      this.band(run, Math.max(layout.level(node) - 5, 0), { rx: 3, ...attributes }, layout.ground + 3, 0)
    );
    const whole = (node) => ({ first: firstTip[node], last: lastTip[node] });
    const selectedRuns = !selected ? [] : isWholeBranch(selected) ? [whole(selected.node)]
      : runsOf(firstTip.slice(0, tipCount).map((tip) => selected.tips.has(tip))).filter(({ value }) => value);
    const pinned = new Set([...found.map((row) => row.tip), hovered, selected?.node ?? null]);
    const pins = [...pinned].filter((node) => node !== null && node < tipCount);
    fill(this.marks,
      selectedRuns.map((run) => around(run, selected.node, { class: "selection" })),
      hovered !== null && around(whole(hovered), hovered, { class: "hover" }),
      svg("path", { class: "pins", d: pins.map((tip) => `M${layout.x(tree.positions[tip])},${layout.ground}l-6,-13h12Z`).join("") }),
      step !== null && svg("path", { class: "newest", d: this.link(tipCount + step - 1) }));
  }

  /** The cluster whose strip lies at a point of the chart, or null. */
  clusterAt({ x, y }) {
    if (y < this.layout.height - STRIP_HEIGHT) return null;
    return this.runs.find((run) => this.span(run)[0] <= x && x <= this.span(run)[1])?.value ?? null;
  }

  get isZoomed() {
    return this.view[1] - this.view[0] < 1 - 1e-9;
  }

  show(from, to) {
    const span = clamp(to - from, NARROWEST_VIEW, 1);
    const start = clamp((from + to - span) / 2, 0, 1 - span);
    this.view = [start, start + span];
    this.draw();
  }

  zoom(factor, center = (this.view[0] + this.view[1]) / 2) {
    const [from, to] = this.view;
    const shrink = Math.max(1 / factor, NARROWEST_VIEW / (to - from));
    this.show(center + (from - center) * shrink, center + (to - center) * shrink);
  }

  /** A tip comes with as many neighbours as have room for their names. */
  zoomTo(node) {
    const neighbours = (this.layout.right - this.layout.left) / 48 / tipCount;
    const margin = node < tipCount ? neighbours : 0.04 * (rightEdge(node) - leftEdge(node));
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
