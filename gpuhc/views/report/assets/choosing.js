// The Choosing k section: two curves and the table of merge heights.

function drawCurve(chart, column, best, finding) {
  const [width, height, left, right, ground] = [516, 218, 58, 506, 180];
  const scores = report.scores.filter((score) => score[column] !== null);
  const values = [0, ...scores.map((score) => score[column])];
  const lastK = report.scores.at(-1).k;
  const x = linearScale(1.5, lastK + 0.5, left, right);
  const y = linearScale(least(values), 1.12 * greatest(values) || 1, ground, 14);
  const place = (score) => `${x(score.k)},${y(score[column])}`;
  const current = scores.find((score) => score.k === state.cut.k);
  const marked = scores.find((score) => score.k === best);
  const labelled = report.scores.filter(({ k }) => lastK <= 22 || k % 5 === 0);
  const kAt = (event) => clamp(Math.round(x.invert(pointerAt(chart, event).x)), 2, lastK);
  fill(sized(chart, width, height),
    current && svg("rect", {
      class: "current", x: x(current.k) - 10, y: 4, width: 20, height: ground + 18, rx: 4, fill: "var(--mark)",
    }),
    valueAxis(y, 4, left, right),
    labelled.map(({ k }) => label(x(k), ground + 12, String(k), "middle")),
    label((left + right) / 2, height - 7, "Number of clusters, k", "middle"),
    svg("polyline", { points: scores.map(place).join(" "), fill: "none", stroke: "#7d858f", "stroke-width": 1.8 }),
    svg("path", { class: "dots", d: scores.map((score) => `M${place(score)}h0`).join(""), stroke: "#7d858f", "stroke-width": 6 }),
    marked && [
      svg("circle", { cx: x(best), cy: y(marked[column]), r: 5.5, fill: "#22272e", stroke: "#fff", "stroke-width": 1.5 }),
      label(x(best) + (x(best) < 440 ? 9 : -9), y(marked[column]) - 11, finding, x(best) < 440 ? "start" : "end", { class: "strong halo" }),
    ]);
  chart.onclick = (event) => chooseK(kAt(event));
  chart.onpointermove = (event) => {
    const score = report.scores[kAt(event) - 2];
    showTooltip(event, [counted(score.k, "cluster"), formatNumber(score[column])]);
  };
  chart.onpointerleave = () => showTooltip();
}

function drawMergeTable() {
  const column = (name) => report.scores.map((score) => score[name]);
  const formatHeight = columnFormat(column("height"), 4);
  const formatSquares = columnFormat(column("within_ss"), 4);
  const longest = greatest(column("gap"));
  const cell = (content) => html("td", { class: "number" }, content);
  const heading = (text) => html("th", { scope: "col", class: "number" }, text);
  fill(byId("merges"),
    html("thead", null, html("tr", null, ["k", "Height", "Gap", "", "Silhouette", "Sum of squares"].map(heading))),
    html("tbody", null, report.scores.map((score) => html("tr",
      { "aria-current": score.k === state.cut.k ? "true" : null, click: () => chooseK(score.k) },
      cell(String(score.k)),
      cell(formatHeight(score.height)),
      cell(formatHeight(score.gap)),
      html("td", null, meter(score.gap / longest, score.k === report.suggested.gap ? "var(--ink)" : undefined)),
      cell(formatScore(score.silhouette, 3)),
      cell(formatSquares(score.within_ss))))));
}

function setUpChoosing() {
  const { silhouette, elbow } = report.suggested;
  byId("use-suggestion").textContent = `Use k = ${silhouette}`;
  byId("use-suggestion").onclick = () => chooseK(silhouette);
  byId("choosing-body").hidden = report.scores.length === 0;
  follow(["cut"], () => {
    enable("use-suggestion", state.cut.k !== silhouette);
    if (report.scores.length === 0) return;
    drawCurve(byId("silhouette-curve"), "silhouette", silhouette, "highest");
    drawCurve(byId("elbow-curve"), "within_ss", elbow, "elbow");
    drawMergeTable();
  });
}
