// The Choosing k section: two curves and the table of merge heights.

const isCurrent = ({ k }) => k === state.cut.k && state.cut.isScored;

function drawCurve(chart, column, best, finding) {
  const [width, height, ground] = [widthOf(chart), 218, 180];
  const scores = report.scores.filter((score) => score[column] !== null);
  const values = [0, ...scores.map((score) => score[column])];
  const y = linearScale(least(values), 1.12 * greatest(values) || 1, ground, 14);
  const [left, right] = [roomForTicks(y.ticks(4)), width - 6];
  const x = linearScale(report.scores[0].k - 0.5, report.scores.at(-1).k + 0.5, left, right);
  const slot = x(1) - x(0);
  const place = (score) => `${x(score.k)},${y(score[column])}`;
  const marked = scores.find((score) => score.k === best);
  const every = [1, 2, 5, 10].find((step) => step * slot >= 20);
  const side = x(best) < right - 60 ? 1 : -1;
  fill(sized(chart, width, height),
    scores.map((score) => Object.assign(withFigures(svg("rect", {
      x: x(score.k) - slot / 2, y: 4, width: slot, height: ground + 18, rx: 4, fill: isCurrent(score) ? "var(--mark)" : "transparent",
    }), counted(score.k, "cluster"), formatNumber(score[column])), { k: score.k })),
    valueAxis(y, y.ticks(4), left, right),
    report.scores.filter(({ k }) => k % every === 0).map(({ k }) => label(x(k), ground + 12, String(k), "middle")),
    label((left + right) / 2, height - 7, "Number of clusters, k", "middle"),
    svg("polyline", { points: scores.map(place).join(" "), fill: "none", stroke: "var(--trunk)", "stroke-width": 1.8 }),
    svg("path", { class: "dots", d: scores.map((score) => `M${place(score)}h0`).join(""), stroke: "var(--trunk)", "stroke-width": 6 }),
    marked && [
      svg("circle", { cx: x(best), cy: y(marked[column]), r: 5.5, fill: "var(--ink)", stroke: "var(--paper)", "stroke-width": 1.5 }),
      label(x(best) + 9 * side, y(marked[column]) - 11, finding, side > 0 ? "start" : "end", { class: "strong halo" }),
    ]);
}

function drawScoreTable() {
  const longest = greatest(report.scores.map(({ gap }) => gap ?? 0));
  const measure = (value) => formatNumber(value, 4, { padded: true, compact: true });
  const columns = [
    ["k", "k", formatNumber],
    ["height", "Height", measure],
    ["gap", "Gap", measure],
    ["gap", "", (gap) => meter(gap / longest, gap === longest ? "var(--ink)" : undefined)],
    ["set_aside", "Set aside", formatNumber],
    ["silhouette", "Silhouette", (value) => formatScore(value, 3)],
    ["within_ss", "Sum of squares", measure],
  ].filter(([key]) => key in report.scores[0]);
  fill(byId("merges"),
    html("thead", null, html("tr", null, columns.map(([, heading]) => html(heading ? "th" : "td", { scope: "col", class: "number" }, heading)))),
    html("tbody", null, report.scores.map((score) => html("tr",
      { "aria-current": isCurrent(score) ? "true" : null, click: () => chooseCut(cutWith(score.k)) },
      columns.map(([key, , format]) => html("td", { class: "number" }, format(score[key])))))));
}

function setUpChoosing() {
  const best = greatest(report.scores.map(({ silhouette }) => silhouette ?? -1));
  const curves = [
    [byId("silhouette-curve"), "silhouette", report.scores.find(({ silhouette }) => silhouette === best)?.k, "highest"],
    [byId("elbow-curve"), "within_ss", report.elbow, "elbow"],
  ].filter(([chart]) => chart);
  const hasChoice = report.scores.length > 1;
  byId("use-suggestion").textContent = `Use k = ${formatNumber(suggestedCut.k)}`;
  byId("use-suggestion").onclick = () => chooseCut(suggestedCut);
  byId("choosing-body").hidden = !hasChoice;
  for (const [chart] of curves) exploreMarks(chart, (mark) => mark && chooseCut(cutWith(mark.k)));
  follow(["cut", "width"], () => {
    enable("use-suggestion", state.cut !== suggestedCut);
    if (!hasChoice) return;
    for (const curve of curves) drawCurve(...curve);
    drawScoreTable();
  });
}
