// The radar chart of the clusters' means.

const MOST_SPOKES = 13;

/** A name in one or two lines of at most `length` letters, or null if it needs more. */
function twoLines(name, length) {
  if (name.length <= length) return [name];
  const end = Math.max(...[" ", "_", ".", "-"].map((mark) => name.lastIndexOf(mark, length - 1))) + 1;
  return end > 0 && name.length - end <= length ? [name.slice(0, end), name.slice(end)] : null;
}

/** A variable whose name does not fit goes by its place in the list beside the radar. */
function drawRadar(chart, width, spokes, clusters, reach) {
  const radius = clamp(width / 2 - 88, 70, 155);
  const height = 2 * radius + 80;
  const distance = linearScale(-1.3 * reach, reach, 0, radius);
  const point = (spoke, length) => {
    const angle = (2 * Math.PI * spoke) / spokes.length;
    return [width / 2 + length * Math.sin(angle), height / 2 + 8 - length * Math.cos(angle)];
  };
  const corners = (scoreOf) => spokes.map((spoke, i) => point(i, distance(clamp(scoreOf(spoke), -reach, reach))));
  const rings = [-3, -2, -1, 0, 1, 2, 3].map((ring) => (reach > 1 ? ring : ring / 2)).filter((ring) => Math.abs(ring) <= reach);
  fill(sized(chart, width, height),
    rings.map((ring) => svg("polygon", { points: corners(() => ring), class: ring ? "grid" : "axis" })),
    spokes.map((spoke, i) => {
      const [x, y] = point(i, radius + (i ? 12 : 22));
      const anchor = Math.abs(x - width / 2) < 1 ? "middle" : x > width / 2 ? "start" : "end";
      const room = Math.min(Math.floor((width / 2 - Math.abs(x - width / 2)) / 6.2), 26);
      const name = variableName(spoke);
      const lines = twoLines(name, room) ?? [`${state.cut.variables.indexOf(spoke) + 1}.`, shortened(name, room)];
      return [
        line(...point(i, distance(-reach)), ...point(i, radius), { class: "grid" }),
        withFigures(svg("g", { class: "spoke" }, lines.map((text, row) => (
          label(x, y + 13 * (row - (lines.length - 1) / 2), text, anchor, { class: "strong" })
        ))), name),
      ];
    }),
    clusters.map(({ code }, c) => {
      const color = colorOf(code);
      const points = corners((spoke) => spoke.scores[c] ?? 0);
      return svg("g", { class: "means", opacity: emphasis(code) },
        svg("polygon", {
          points, fill: color, "fill-opacity": clusters.length <= 5 ? 0.08 : 0,
          stroke: color, "stroke-width": clusters.length <= 8 ? 2 : 1.3, "stroke-linejoin": "round",
        }),
        points.map(([cx, cy], i) => withFigures(svg("circle", { cx, cy, r: 3, fill: color }),
          clusterName(code), variableName(spokes[i]), `mean ${formatNumber(spokes[i].means[c], 5)}`)));
    }),
    rings.map((ring) => {
      const [x, y] = point(0, distance(ring));
      const text = ring ? `${ring > 0 ? "+" : ""}${formatNumber(ring)}` : "mean";
      return label(x + 5, y - 5, text, "start", { class: "halo", style: "font-size:10.5px" });
    }));
}

function radar(variables, clusters) {
  // In the table's order, so that the spokes stay put as k changes.
  const spokes = variables.filter(({ scores }) => scores).slice(0, MOST_SPOKES).sort((a, b) => a.column - b.column);
  if (spokes.length < 3) return null;
  const furthest = greatest(spokes.flatMap(({ scores }) => scores.map(Math.abs)));
  const reach = clamp(Math.ceil(2 * furthest) / 2, 0.5, report.mostDeviations);
  const attributes = { id: "radar", "data-key": "radar", "aria-label": "Radar chart of the cluster means" };
  return html("div", null,
    html("h3", null, "Cluster means"),
    html("p", { class: "note" }, `In standard deviations from the overall mean${furthest > reach ? `, drawn up to ±${reach}` : ""}.`),
    exploreMarks(chartToFit(attributes, (chart, width) => drawRadar(chart, width, spokes, clusters, reach))));
}
