// The distance matrix, for a tree that has no variables to describe its clusters by.

function drawDistances(chart, width) {
  const { shades } = report.distances;
  const members = report.distances.rows.map((index) => rows[index]);
  const isNamed = members.length === leafCount && members.length * 16 <= width + 130;
  const names = isNamed ? members.map((row) => shortened(row.name, 18)) : [];
  const left = 14 + (isNamed ? 8 + LETTER_WIDTH * greatest(names.map((name) => name.length)) : 0);
  const size = (width - left) / members.length;
  const square = (x, y, across, down) => `M${x},${y}h${across}v${down}h${-across}Z`;
  const cells = shades.flatMap((row, i) => row.map((shade, j) => ({ shade, i, j })));
  fill(sized(chart, width, 14 + size * members.length),
    [...groupBy(cells, ({ shade }) => shade)].map(([shade, same]) => svg("path", {
      d: same.map(({ i, j }) => square(left + j * size, 14 + i * size, size, size)).join(""),
      fill: `hsl(215 32% ${18 + 0.8 * shade}%)`,
    })),
    members.map((row, i) => svg("path", {
      d: square(left - 14, 14 + i * size, 10, size) + square(left + i * size, 0, size, 10), fill: colorOf(clusterOf(row)),
    })),
    names.map((name, i) => label(left - 20, 14 + (i + 0.5) * size, name, "end", { style: size < 12 ? "font-size:10px" : null })));
}

function distanceProfile() {
  const { rows: shown, lowest, highest } = report.distances;
  const attributes = { id: "distances", role: "img", "aria-label": "Distances in the order of the tree", "shape-rendering": "crispEdges" };
  return html("div", { class: "halves" }, html("div", null,
    html("h3", null, "Distances, in the order of the tree"),
    html("p", { class: "note" }, sentences(
      `From dark for ${formatNumber(lowest, 3)} or less to white for ${formatNumber(highest, 3)}. A tight cluster is a dark block.`,
      shown.length < leafCount && `A sample of ${counted(shown.length)}.`,
    )),
    chartToFit(attributes, drawDistances)));
}
