// The Profile section. A variable's lists have one entry for each of the profiled clusters.

const MOST_SPOKES = 13;

const profiledClusters = () => state.cut.clusters.filter(({ profiled }) => profiled);
const variableName = (variable) => report.variableNames[variable.column];

/** Selecting a cluster fades the others. */
function emphasis(cluster) {
  const focus = state.selected === null ? 0 : state.cut.nodeClusters[state.selected];
  return focus === 0 || focus === cluster.number ? 1 : 0.25;
}

/** A name in one or two lines of at most `length` letters. */
function twoLines(name, length) {
  const end = Math.max(...[" ", "_", ".", "-"].map((mark) => name.lastIndexOf(mark, length - 1))) + 1;
  if (name.length <= length || end < length / 3) return [shortened(name, length)];
  return [name.slice(0, end), shortened(name.slice(end), length)];
}

function radar(spokes, clusters) {
  const [width, height, radius] = [516, 390, 155];
  const furthest = greatest(spokes.flatMap(({ scores }) => scores.map(Math.abs)));
  const reach = clamp(Math.ceil(2 * furthest) / 2, 0.5, report.mostDeviations);
  const distance = linearScale(-1.3 * reach, reach, 0, radius);
  const point = (spoke, length) => {
    const angle = (2 * Math.PI * spoke) / spokes.length;
    return [width / 2 + length * Math.sin(angle), height / 2 + 8 - length * Math.cos(angle)];
  };
  const corners = (scoreOf) => spokes.map((spoke, i) => point(i, distance(clamp(scoreOf(spoke), -reach, reach))));
  const rings = [-3, -2, -1, 0, 1, 2, 3].map((ring) => (reach > 1 ? ring : ring / 2)).filter((ring) => Math.abs(ring) <= reach);
  const chart = svg("svg", { id: "radar", role: "img", "aria-label": "Radar chart of the cluster means" },
    rings.map((ring) => svg("polygon", { points: corners(() => ring), class: ring ? "grid" : "axis" })),
    spokes.map((spoke, i) => {
      const [x, y] = point(i, radius + (i ? 12 : 22));
      const anchor = Math.abs(x - width / 2) < 1 ? "middle" : x > width / 2 ? "start" : "end";
      const room = Math.floor((width / 2 - Math.abs(x - width / 2)) / 6.2);
      return [
        line(...point(i, distance(-reach)), ...point(i, radius), { class: "grid" }),
        twoLines(variableName(spoke), Math.min(room, 26)).map((text, row, { length }) => (
          label(x, y + 13 * (row - (length - 1) / 2), text, anchor, { class: "strong" })
        )),
      ];
    }),
    clusters.map((cluster, c) => {
      const color = colorOf(cluster.number);
      const points = corners((spoke) => spoke.scores[c] ?? 0);
      return svg("g", { class: "means", opacity: emphasis(cluster) },
        svg("polygon", {
          points, class: "inert", fill: color, "fill-opacity": clusters.length <= 5 ? 0.08 : 0,
          stroke: color, "stroke-width": clusters.length <= 8 ? 2 : 1.3, "stroke-linejoin": "round",
        }),
        points.map(([cx, cy], i) => svg("circle", {
          cx, cy, r: 3, fill: color, stroke: "transparent", "stroke-width": 8,
          ...tooltipOf(`Cluster ${cluster.number}`, variableName(spokes[i]), `mean ${formatNumber(spokes[i].means[c])}`),
        })));
    }),
    rings.map((ring) => {
      const [x, y] = point(0, distance(ring));
      const text = ring ? `${ring > 0 ? "+" : ""}${formatNumber(ring)}` : "mean";
      return label(x + 5, y - 5, text, "start", { class: "halo inert", style: "font-size:10.5px" });
    }));
  return html("div", null,
    html("h3", null, "Cluster means"),
    html("p", { class: "note" },
      `In standard deviations from the overall mean${furthest > reach ? `, drawn up to ±${reach}` : ""}.`),
    sized(chart, width, height));
}

function strengthTable(variables) {
  return html("div", null,
    html("h3", null, "What separates the clusters"),
    html("p", { class: "note" }, "η² is the share of a variable's variation that the clusters explain."),
    html("table", { id: "strength", class: "tight", style: `--bars:${variables.length}` }, html("tbody", null, variables.map((variable) => html("tr", null,
      html("td", { class: "clips" }, variableName(variable)),
      html("td", null, meter(variable.eta)),
      html("td", { class: "number" }, formatScore(variable.eta)))))));
}

/** One variable's chart, with a column for each cluster. `draw` fills it. */
function panel(variable, clusters, left, draw) {
  const [width, ground] = [clusters.length > 10 ? 338 : 246, 136];
  const slot = (width - left) / clusters.length;
  const x = (c) => left + (c + 0.5) * slot;
  const chart = svg("svg", { role: "img", "aria-label": `${variableName(variable)} by cluster` },
    draw({ x, slot, ground, left, width }),
    clusters.map(({ number }, c) => (
      label(x(c), ground + 13, String(number), "middle", { style: slot < 18 ? "font-size:9.5px" : null })
    )));
  return html("figure", null,
    html("figcaption", null,
      html("span", { class: "clips" }, variableName(variable)),
      html("small", null, `η² ${formatScore(variable.eta)}`)),
    sized(chart, width, ground + 22));
}

function boxPlots(variable, clusters) {
  const [bottom, top] = variable.limits;
  const y = linearScale(bottom, top, 136, 12);
  const left = 12 + 6.4 * greatest([2, ...y.ticks(4).map(([, text]) => text.length)]);
  return panel(variable, clusters, left, ({ x, slot, width }) => [
    valueAxis(y, 4, left, width),
    clusters.map((cluster, c) => {
      if (variable.quartiles[c].includes(null)) return null;
      const [low, first, median, third, high] = variable.quartiles[c];
      const half = Math.min(0.33 * slot, 17);
      const text = (value) => formatNumber(value, 5);
      const arrow = (value, direction) => `M${x(c) - 3},${y(value) + 4 * direction}l3,${-4 * direction}l3,${4 * direction}`;
      return svg("g", {
        class: "box", stroke: colorOf(cluster.number), opacity: emphasis(cluster), "stroke-width": 1.2,
        ...tooltipOf(`Cluster ${cluster.number}`, `median ${text(median)}, mean ${text(variable.means[c])}`,
          `middle half ${text(first)} to ${text(third)}`, `range ${text(low)} to ${text(high)}`),
      },
      svg("rect", { x: x(c) - slot / 2, width: slot, height: 140, fill: "transparent", stroke: "none" }),
      svg("path", {
        fill: "none",
        d: `M${x(c)},${y(Math.max(low, bottom))}V${y(first)}M${x(c)},${y(third)}V${y(Math.min(high, top))}`
          + (high > top ? arrow(top, 1) : "") + (low < bottom ? arrow(bottom, -1) : ""),
      }),
      svg("rect", {
        x: x(c) - half, y: y(third), width: 2 * half, height: y(first) - y(third), rx: 1.5,
        fill: colorOf(cluster.number), "fill-opacity": 0.3,
      }),
      line(x(c) - half, y(median), x(c) + half, y(median), { "stroke-width": 2.6 }));
    }),
  ]);
}

function categoryShares(variable, clusters) {
  const names = report.categories[variable.column];
  const left = 10 + 6.2 * greatest([0, ...names.map((name) => shortened(name, 11).length)]);
  return panel(variable, clusters, left, ({ x, slot, ground }) => names.map((name, row) => {
    const pitch = Math.min(42, (ground - 6) / names.length);
    const middle = ground - (names.length - row - 0.5) * pitch;
    return [
      label(left - 7, middle, shortened(name, 11), "end"),
      clusters.map((cluster, c) => {
        const share = variable.shares[c][row] ?? 0;
        const cell = { x: x(c) - slot / 2 + 1, width: slot - 2, rx: 2 };
        const height = pitch - 3;
        return svg("g", {
          class: "share", opacity: emphasis(cluster),
          ...tooltipOf(`Cluster ${cluster.number}`, `${name}: ${formatShare(share)}`),
        },
        svg("rect", { ...cell, y: middle - height / 2, height, fill: "var(--wash)" }),
        svg("rect", {
          ...cell, y: middle + height / 2 - share * height, height: share * height,
          fill: colorOf(cluster.number), "fill-opacity": 0.55,
        }),
        slot > 32 && share > 0 && label(x(c), middle, formatShare(share), "middle", { class: "strong", style: "font-size:11px" }));
      }),
    ];
  }));
}

function variableProfile(clusters) {
  const { variables } = state.cut;
  // In the table's order, so that the spokes stay put as k changes.
  const spokes = variables.filter(({ scores }) => scores).slice(0, MOST_SPOKES).sort((a, b) => a.column - b.column);
  return [
    html("div", { class: "halves" }, spokes.length >= 3 && radar(spokes, clusters), strengthTable(variables)),
    html("h3", { style: "margin-top:20px" }, "Each variable by cluster, strongest first"),
    html("p", { class: "note" }, present([
      spokes.length > 0 && "A box spans the middle half, around the median. Whiskers span the range, with an arrow where it goes on.",
      variables.some(({ shares }) => shares) && "The commonest categories show their share of each cluster.",
    ]).join(" ")),
    html("div", { class: "multiples", style: clusters.length > 10 ? "--least:300px" : null },
      variables.map((variable) => (variable.shares ? categoryShares : boxPlots)(variable, clusters))),
  ];
}

/** Without variables to describe clusters by: who is in each, and how far apart they all are. */
function distanceProfile(clusters) {
  const { tips, shades, greatest: furthest } = report.distances;
  const names = tips.length <= 40 && tips.length === tree.sizes[root] ? tips.map((tip) => shortened(nameOf(tip) ?? "", 18)) : [];
  const left = 14 + (names.length ? 8 + 6.3 * greatest(names.map((name) => name.length)) : 0);
  const size = (516 - left) / tips.length;
  const square = (x, y, width, height) => `M${x},${y}h${width}v${height}h${-width}Z`;
  const cells = shades.flatMap((row, i) => row.map((shade, j) => ({ shade, i, j })));
  const chart = svg("svg", { id: "distances", role: "img", "aria-label": "Distances in the order of the tree", "shape-rendering": "crispEdges" },
    [...groupBy(cells, ({ shade }) => shade)].map(([shade, same]) => svg("path", {
      d: same.map(({ i, j }) => square(left + j * size, 14 + i * size, size, size)).join(""),
      fill: `hsl(215 32% ${18 + 0.8 * shade}%)`,
    })),
    tips.map((tip, i) => svg("path", {
      d: square(left - 14, 14 + i * size, 10, size) + square(left + i * size, 0, size, 10), fill: nodeColor(tip),
    })),
    names.map((name, i) => label(left - 20, 14 + (i + 0.5) * size, name, "end", { style: size < 12 ? "font-size:9.5px" : null })));
  const members = groupBy(clusteredRows, clusterOf);
  return html("div", { class: "halves" },
    html("div", null,
      html("h3", null, "Distances, in the order of the tree"),
      html("p", { class: "note", style: "margin-bottom:10px" },
        `From dark for 0 to white for ${formatNumber(furthest, 3)}. A tight cluster is a dark block.`,
        tips.length < tree.sizes[root] && ` A sample of ${counted(tips.length)}.`),
      sized(chart, 516, 14 + size * tips.length)),
    html("div", { class: "members" }, html("strong", null, "Members"), clusters.map((cluster) => {
      const listed = (members.get(cluster.number) ?? []).slice(0, Math.max(20, 200 / clusters.length));
      return html("div", { style: `opacity:${Math.max(0.45, emphasis(cluster))}` },
        html("h3", null, chip(cluster.number), ` ${counted(cluster.size)}`,
          listed.length < cluster.size && html("small", null, `, of which ${listed.length} are listed`)),
        html("ul", { class: "names" }, nameList(listed)));
    })));
}

function setUpProfile() {
  follow(["cut", "selected"], () => {
    const clusters = profiledClusters();
    const shown = state.cut.variables.length;
    byId("profile-note").textContent = present([
      "What sets each cluster apart.",
      clusters.length > 5 && "Click a number to pick one out.",
      clusters.length < state.cut.k && `Shown are the ${clusters.length} largest clusters.`,
      shown > 0 && shown < report.variableCount && `Shown are the ${shown} strongest of ${counted(report.variableCount, "variable")}.`,
    ]).join(" ");
    fill(byId("profile-legend"), clusters.map(clusterButton));
    fill(byId("profile-body"), report.distances ? distanceProfile(clusters) : variableProfile(clusters));
  });
}
