// The Map section: the rows in two coordinates, a linked dendrogram, and the merges step by step.

const MOST_STEPPED = 200;
const MOST_NAMED_DOTS = 60;

const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];

/** The corners of the smallest convex shape around some dots. */
function hull(dots) {
  const sorted = [...dots].sort((a, b) => a.x - b.x || a.y - b.y);
  const turn = (a, b, c) => (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x);
  const half = (run) => run.reduce((chain, dot) => {
    while (chain.length > 1 && turn(chain.at(-2), chain.at(-1), dot) <= 0) chain.pop();
    return [...chain, dot];
  }, []);
  return [...half(sorted), ...half(sorted.reverse())];
}

class Scatter {
  constructor(chart) {
    const [width, height, left, ground] = [660, 500, 56, 460];
    const [xs, ys] = [0, 1].map((axis) => report.frame.map((corner) => corner[axis]));
    // One scale for both axes, or distances on the map would mislead.
    const unit = Math.max((greatest(xs) - least(xs)) / (width - left - 70), (greatest(ys) - least(ys)) / (ground - 50)) || 0.01;
    const centered = (values, from, to) => {
      const middle = (greatest(values) + least(values)) / 2;
      const half = (unit * Math.abs(to - from)) / 2;
      return linearScale(middle - half, middle + half, from, to);
    };
    const [x, y] = [centered(xs, left, width - 1), centered(ys, ground, 6)];
    const rounded = (position) => Math.round(10 * position) / 10;
    this.dots = clusteredRows.map((row) => (
      { row, x: rounded(clamp(x(row.x), left, width - 3)), y: rounded(clamp(y(row.y), 6, ground)) }
    ));
    const beyond = this.dots.filter((dot) => Math.hypot(dot.x - x(dot.row.x), dot.y - y(dot.row.y)) > 1).length;
    byId("map-outliers").textContent = beyond ? `${counted(beyond, "outlier")} drawn on the edge.` : "";
    this.size = clamp(75 / this.dots.length ** 0.4 + 1.4, 3, 10);
    this.frame = { left, right: width, top: 6, bottom: ground };
    this.picture = svg("g");
    this.marks = svg("g");
    fill(sized(chart, width, height),
      valueAxis(y, 6, left, width - 1),
      x.ticks(8).filter(([value]) => x(value) < width - 14).map(([value, text]) => [
        line(x(value), 6, x(value), ground, { class: "grid" }), label(x(value), ground + 12, text, "middle"),
      ]),
      svg("rect", { x: left, y: 6, width: width - left - 1, height: ground - 6, class: "grid" }),
      label((left + width) / 2, height - 8, report.axes[0], "middle"),
      label(0, 0, report.axes[1], "middle", { transform: `translate(7,${ground / 2}) rotate(-90)` }),
      this.picture,
      this.dots.length <= MOST_NAMED_DOTS && this.names(),
      this.marks);
  }

  dotsOf(node) {
    return this.dots.filter(({ row }) => holds(node, row.tip));
  }

  spots(dots, color, size, attributes) {
    const d = dots.map(({ x, y }) => `M${x},${y}h0`).join("");
    return svg("path", { class: "dots", d, stroke: color, "stroke-width": size, ...attributes });
  }

  /** Each name goes where it covers no dot and no other name, or is left out. */
  names() {
    const taken = this.dots.map(({ x, y }) => ({ left: x - 4, right: x + 4, top: y - 4, bottom: y + 4 }));
    const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    const { frame } = this;
    return this.dots.map(({ row, x, y }) => {
      const text = shortened(row.name, 22);
      const half = 2.9 * text.length + 1;
      const box = [[half + 9, 0], [-half - 9, 0], [0, -13], [0, 13], [half, -12], [-half, 12], [-half, -12], [half, 12]]
        .map(([dx, dy]) => ({ left: x + dx - half, right: x + dx + half, top: y + dy - 6, bottom: y + dy + 6 }))
        .find((place) => place.left > frame.left && place.right < frame.right && !taken.some((other) => overlap(place, other)));
      if (!box) return null;
      taken.push(box);
      return label(box.left + half, box.top + 6, text, "middle", { class: "strong halo", style: "font-size:11px" });
    });
  }

  /** The groups that the merges so far have formed, with the newest one outlined. */
  merged() {
    const newest = tipCount + state.step - 1;
    const groups = tree.children.slice(0, state.step).map((_, merge) => tipCount + merge)
      .filter((node) => node === newest || parents[node] > newest);
    const blob = (node, color, size, opacity) => svg("polygon", {
      class: "group", points: hull(this.dotsOf(node)).map(({ x, y }) => [x, y]), fill: color, stroke: color,
      "stroke-width": size, "stroke-linejoin": "round", "stroke-linecap": "round", opacity,
    });
    const size = this.size + 10;
    return [
      blob(newest, "#22272e", size + 4, 1),
      blob(newest, "#fff", size, 1),
      groups.map((node) => blob(node, nodeColor(node), size, 0.25)),
    ];
  }

  draw() {
    const isFaded = (row) => state.selected !== null && !holds(state.selected, row.tip);
    const isAlone = (row) => state.step !== null && parents[row.tip] - tipCount >= state.step;
    const crowded = this.dots.length > 1500;
    const [faded, lit] = [true, false].map((wanted) => this.dots.filter(({ row }) => isFaded(row) === wanted));
    // Overlaps within one path do not darken, so a crowd is dealt out to several.
    const layers = [...groupBy(lit, ({ row }) => (crowded ? row.index % 6 : 0)).values()];
    const numbered = state.step === null && state.cut.k > 1 && this.dots.length > MOST_NAMED_DOTS;
    fill(this.picture,
      state.step !== null && this.merged(),
      this.spots(faded, "#d5d9de", this.size),
      !crowded && this.spots(lit, "#fff", this.size + 1.5),
      layers.map((layer) => (
        [...groupBy(layer, ({ row }) => (isAlone(row) ? "#b9bfc7" : colorOf(clusterOf(row))))].map(([color, same]) => (
          this.spots(same, color, this.size, { class: "dots lit", opacity: crowded ? 0.6 : 0.9 })
        ))
      )),
      numbered && this.badges());
  }

  /** A badge in the middle of each cluster, or as near as it covers no other badge. */
  badges() {
    const members = groupBy(this.dots, ({ row }) => clusterOf(row));
    const { left, right, top, bottom } = this.frame;
    const taken = [];
    return state.cut.clusters.filter(({ number }) => members.has(number)).map(({ number }) => {
      const dots = members.get(number);
      const [x, y] = [median(dots.map((dot) => dot.x)), median(dots.map((dot) => dot.y))];
      const spiral = Array.from({ length: 40 }, (_, turn) => ({
        x: clamp(x + 16 * Math.sqrt(turn) * Math.cos(2.4 * turn), left + 12, right - 14),
        y: clamp(y - 16 * Math.sqrt(turn) * Math.sin(2.4 * turn), top + 6, bottom - 6),
      }));
      // A badge in the middle would cover a handful of dots whole.
      const places = spiral.slice(dots.length > 10 ? 0 : 1);
      const isFree = (place) => taken.every((other) => Math.hypot(other.x - place.x, other.y - place.y) >= 24);
      taken.push(places.find(isFree) ?? places[0]);
      return badge(taken.at(-1), number);
    });
  }

  drawMarks() {
    const found = new Set(state.found);
    const marked = this.dots.filter(({ row }) => found.has(row) || (state.hovered !== null && holds(state.hovered, row.tip)));
    fill(this.marks,
      this.spots(marked, "#22272e", this.size + (marked.length > 200 ? 1.5 : 4), { class: "dots marked" }),
      [...groupBy(marked, ({ row }) => colorOf(clusterOf(row)))].map(([color, same]) => this.spots(same, color, this.size)));
  }

  rowAt({ x, y }) {
    let [nearest, reach] = [null, 14];
    for (const dot of this.dots) {
      const distance = Math.hypot(dot.x - x, dot.y - y);
      if (distance < reach) [nearest, reach] = [dot.row, distance];
    }
    return nearest;
  }
}

function setUpStepper() {
  const merges = tipCount - 1;
  if (merges === 0 || tree.sizes[root] > MOST_STEPPED || report.sampled) return;
  byId("stepper").hidden = false;
  byId("next-merge").onclick = () => change({ step: Math.min((state.step ?? 0) + 1, merges), selected: null });
  byId("previous-merge").onclick = () => change({ step: state.step > 1 ? state.step - 1 : null });
  byId("stop-merging").onclick = () => change({ step: null });
  const side = (node) => {
    const first = shortened(nameOf(firstTip[node]), 30);
    return tree.sizes[node] === 1 ? first : `the group of ${first} (${counted(tree.sizes[node])})`;
  };
  follow(["step"], () => {
    const node = tipCount + state.step - 1;
    enable("next-merge", state.step !== merges);
    enable("previous-merge", state.step !== null);
    enable("stop-merging", state.step !== null);
    byId("merge-caption").textContent = state.step === null
      ? "See the tree grow, from the lowest merge to the highest."
      : `Merge ${state.step} of ${merges}: ${childrenOf(node).map(side).join(" joins ")} at height ${formatNumber(tree.heights[node])}.`;
  });
}

function setUpMap() {
  const chart = byId("scatter");
  const scatter = new Scatter(chart);
  assemble(chart, {
    pointermove: (event) => {
      const row = scatter.rowAt(pointerAt(chart, event));
      change({ hovered: row?.tip ?? null });
      chart.classList.toggle("pointing", row !== null);
      showTooltip(event, row && [row.name, `in cluster ${clusterOf(row)}`]);
    },
    pointerleave: () => {
      change({ hovered: null });
      showTooltip();
    },
    click: (event) => change({ selected: scatter.rowAt(pointerAt(chart, event))?.tip ?? null }),
  }, []);
  follow(["cut", "selected", "step"], () => scatter.draw());
  follow(["cut", "hovered", "found"], () => scatter.drawMarks());
  follow(["cut", "selected"], () => fill(byId("map-legend"), state.cut.clusters.map(clusterButton)));
  setUpStepper();
  const height = byId("stepper").hidden ? 460 : 340;
  linkedDendrogram(byId("map-dendrogram"), { width: 390, height, detailed: false });
}
