// Draws the rows as dots in two coordinates.

const MOST_NAMED_DOTS = 60;
const MOST_COUNTED_DOTS = 40;
// A small map shows a share of the dots, and a selection fills up to this many from all rows.
const FEW_DOTS = 3000;

const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];
const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
const thinned = (items, most) => (items.length <= most ? items : items.filter((_, i) => i % Math.ceil(items.length / most) === 0));
const twinsOf = (row) => parts.rows.twins[row.index] ?? 1;

class Scatter {
  constructor(chart, detailed) {
    Object.assign(this, { chart, detailed, picture: svg("g"), marks: svg("g"), annotation: null });
    const mapped = parts.rows.mapped.map((index) => rows[index]);
    this.rows = detailed ? mapped : thinned(mapped, FEW_DOTS);
    this.isNamed = detailed && report.isNamed && this.rows.length <= MOST_NAMED_DOTS;
    follow(["width"], () => this.drawFrame());
    follow(["cut", "selected", "step", "width"], () => this.draw());
    follow(["cut", "selected", "hovered", "found", "width"], () => this.drawMarks());
  }

  drawFrame() {
    const { frame: [low, high], stretch, axes, onGlobe } = report.map;
    const width = widthOf(this.chart);
    const height = this.detailed ? clamp(0.76 * width, 340, 500) : 0.8 * width;
    const [left, ground, margin] = this.detailed ? [56, height - 40, width > 500 ? 60 : 24] : [1, height - 1, 14];
    // One scale for both axes, or distances on the map would mislead.
    const unit = Math.max((high[0] - low[0]) / (width - left - margin), (stretch * (high[1] - low[1])) / (ground - margin)) || 0.01;
    const centered = (axis, perPixel, from, to) => {
      const [middle, half] = [(low[axis] + high[axis]) / 2, (perPixel * Math.abs(to - from)) / 2];
      return linearScale(middle - half, middle + half, from, to);
    };
    const [x, y] = [centered(0, unit, left, width - 1), centered(1, unit / stretch, ground, 6)];
    Object.assign(this, { x, y, frame: { left, right: width - 3, top: 6, bottom: ground } });
    this.dots = this.rows.map((row) => this.dotOf(row));
    this.size = clamp(75 / this.dots.length ** 0.4 + 1.4, 3, 10) * clamp(Math.sqrt(width / 660), 0.7, 1);
    const acrossTicks = x.ticks(clamp(width / 90, 3, 8)).filter(([value, text]) => x(value) < width - 3.5 * text.length);
    // Places on both sides of the date line have longitudes past 180.
    const across = (value, text) => (onGlobe && Math.abs(value) > 180 ? formatNumber(value - 360 * Math.sign(value), 10) : text);
    fill(sized(this.chart, width, height),
      this.detailed && [
        valueAxis(y, y.ticks(6), left, width - 1),
        acrossTicks.map(([value, text]) => [line(x(value), 6, x(value), ground, { class: "grid" }), label(x(value), ground + 12, across(value, text), "middle")]),
        label((left + width) / 2, height - 8, axes[0], "middle"),
        sidewaysLabel(ground / 2, axes[1]),
      ],
      svg("rect", { x: left, y: 6, width: width - left - 1, height: ground - 6, class: "grid" }),
      this.picture,
      this.detailed && this.labels(),
      this.marks);
  }

  dotOf(row) {
    const { frame: [origin], step } = report.map;
    const { left, right, top, bottom } = this.frame;
    const [x, y] = [this.x(origin[0] + step * parts.rows.x[row.index]), this.y(origin[1] + step * parts.rows.y[row.index])];
    const rounded = (position) => Math.round(10 * position) / 10;
    const dot = { row, x: rounded(clamp(x, left, right)), y: rounded(clamp(y, top, bottom)) };
    dot.isBeyond = Math.abs(dot.x - x) + Math.abs(dot.y - y) > 1;
    return dot;
  }

  colorOf(row) {
    if (state.step !== null && parents[row.tip] - tipCount >= state.step) return "var(--edge)";
    if (!this.annotation) return colorOf(clusterOf(row));
    return paletteColor(this.annotation.colors[parts[this.annotation.part][row.index]] ?? null);
  }

  spots(dots, color, size, attributes) {
    const d = dots.map(({ x, y }) => `M${x},${y}h0`).join("");
    return svg("path", { class: "dots", d, stroke: color, "stroke-width": size, ...attributes });
  }

  coloredSpots(dots, size, attributes) {
    return [...groupBy(dots, ({ row }) => this.colorOf(row))].map(([color, same]) => this.spots(same, color, size, attributes));
  }

  /** Names, and the counts of identical rows. Each goes where it covers no other, or is left out. */
  labels() {
    const stacks = [...groupBy(this.dots, ({ x, y }) => `${x},${y}`).values()].map(([dot]) => dot);
    const counts = stacks.filter(({ row }) => twinsOf(row) > 1).sort((a, b) => twinsOf(b.row) - twinsOf(a.row));
    const wanted = this.isNamed ? new Set([...counts, ...stacks]) : counts.slice(0, MOST_COUNTED_DOTS);
    const taken = this.isNamed ? stacks.map(({ x, y }) => ({ left: x - 4, right: x + 4, top: y - 4, bottom: y + 4 })) : [];
    // In a crowd, small counts would hide more than they tell.
    const leastCount = this.rows.length / 1000;
    return [...wanted].filter(({ row }) => twinsOf(row) > leastCount).map(({ row, x, y }) => {
      const text = sentences(this.isNamed && shortened(row.name, 22), twinsOf(row) > 1 && `×${formatNumber(twinsOf(row))}`);
      const half = 2.9 * text.length + 1;
      const box = [[half + 9, 0], [-half - 9, 0], [0, -13], [0, 13], [half, -12], [-half, 12], [-half, -12], [half, 12]]
        .map(([dx, dy]) => ({ left: x + dx - half, right: x + dx + half, top: y + dy - 6, bottom: y + dy + 6 }))
        .find((place) => place.left > this.frame.left && place.right < this.frame.right && !taken.some((other) => overlap(place, other)));
      if (!box) return null;
      taken.push(box);
      return label(box.left + half, box.top + 6, text, "middle", { class: "strong halo", style: "font-size:11px" });
    });
  }

  draw() {
    const { selected } = state;
    const isPartial = selected !== null && !selected.row;
    const faded = isPartial ? this.dots.filter(({ row }) => !selected.has(row)) : [];
    this.lit = isPartial ? thinned(selected.members, Math.max(FEW_DOTS, this.dots.length - faded.length)).map((row) => this.dotOf(row)) : this.dots;
    const crowded = this.lit.length > 1500;
    const size = this.lit.length < 300 ? Math.max(this.size, 6) : this.size;
    // Overlaps within one path do not darken, so a crowd is dealt out to several.
    const layers = [...groupBy(this.lit, ({ row }) => (crowded ? row.index % 6 : 0)).values()];
    fill(this.picture,
      state.step !== null && mergedGroups(this),
      this.spots(faded, "var(--faded)", this.size),
      !crowded && this.spots(this.lit, "var(--paper)", size + 1.5),
      layers.map((layer) => this.coloredSpots(layer, size, { class: "dots lit", opacity: crowded ? 0.6 : 0.9 })),
      this.detailed && !this.isNamed && !this.annotation && state.step === null && state.cut.k > 1 && this.badges());
  }

  /** Each cluster's number in its middle, or as near as it covers no other number. */
  badges() {
    const members = groupBy(this.dots, ({ row }) => clusterOf(row));
    const { left, right, top, bottom } = this.frame;
    const taken = [];
    return state.cut.clusters.filter(({ code, profiled }) => profiled && members.has(code)).map(({ code }) => {
      const dots = members.get(code);
      const number = String(numberOf(code));
      const half = Math.max(10, 4 + 3.6 * number.length);
      const middle = [median(dots.map((dot) => dot.x)), median(dots.map((dot) => dot.y))];
      const spiral = Array.from({ length: 40 }, (_, turn) => ({
        x: clamp(middle[0] + 16 * Math.sqrt(turn) * Math.cos(2.4 * turn), left + half + 2, right - half),
        y: clamp(middle[1] - 16 * Math.sqrt(turn) * Math.sin(2.4 * turn), top + 6, bottom - 6),
      }));
      // A badge in the middle would cover a handful of dots whole.
      const places = spiral.slice(new Set(dots.map(({ x, y }) => x + 1e4 * y)).size > 10 ? 0 : 2);
      const isFree = (place) => taken.every((other) => Math.hypot(other.x - place.x, other.y - place.y) >= half + 14);
      const { x, y } = places.find(isFree) ?? places[0];
      taken.push({ x, y });
      return svg("g", { class: "badge" },
        svg("rect", { x: x - half, y: y - 10, width: 2 * half, height: 20, rx: 10, fill: "var(--paper)", stroke: colorOf(code), "stroke-width": 2.5 }),
        label(x, y, number, "middle", { class: "strong" }));
    });
  }

  drawMarks() {
    const picked = present([thinned(state.found, FEW_DOTS).filter((row) => row.tip !== null), state.selected?.row, this.visited?.row]);
    const hovered = state.hovered === null || this.visited ? [] : this.dots.filter(({ row }) => holds(state.hovered, row.tip));
    const marked = [...picked.map((row) => this.dotOf(row)), ...hovered];
    fill(this.marks,
      this.spots(marked, "var(--ink)", this.size + (marked.length > 200 ? 1.5 : 6), { class: "dots marked" }),
      this.coloredSpots(marked, this.size));
  }
}

function linkedScatter(chart, detailed) {
  const scatter = new Scatter(chart, detailed);
  explore(chart, {
    marks: () => [...scatter.lit].sort((a, b) => a.x - b.x),
    markAt: (event) => {
      const { x, y } = pointerAt(chart, event);
      const among = (dots) => nearest(dots, isMouse(event) ? 14 : 24, (dot) => Math.hypot(dot.x - x, dot.y - y));
      return among(scatter.lit) ?? among(scatter.dots);
    },
    show: (dot, event) => {
      scatter.visited = dot;
      change({ hovered: dot?.row.tip ?? null });
      scatter.drawMarks();
      chart.classList.toggle("pointing", dot !== null);
      if (!dot) return hideTooltip();
      const { row } = dot;
      const { annotation } = scatter;
      return showTooltip(event ?? onScreen(chart, dot.x, dot.y), [
        report.isNamed ? row.name : `Row ${row.name}`,
        twinsOf(row) > 1 && `one of ${counted(twinsOf(row))} on this spot`,
        clusterName(clusterOf(row)),
        inputColumns.filter(({ key }) => key && key === annotation?.name).map(({ name, read }) => `${name}: ${read(row) || "missing"}`),
      ]);
    },
    choose: (dot) => change({ selected: dot && rowSelection(dot.row) }),
  });
  return scatter;
}
