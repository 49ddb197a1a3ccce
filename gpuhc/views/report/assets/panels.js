// One small chart for each variable, with a column for each cluster.

const variableName = (variable) => report.variableNames[variable.column];
let focusedCluster = null;
/** Selecting a cluster, or a part of one, fades the others. */
const emphasis = (code) => (!focusedCluster || focusedCluster === code ? 1 : 0.25);

function panel(variable, chart) {
  assemble(chart, { "aria-label": `${variableName(variable)} by cluster`, "data-key": `variable-${variable.column}` });
  return html("figure", null,
    html("figcaption", null, html("span", null, variableName(variable)), html("small", null, `η² ${formatScore(variable.eta)}`)),
    exploreMarks(chart));
}

function drawBoxes(chart, width, variable, clusters) {
  const [[bottom, top], ground] = [variable.limits, 136];
  const y = linearScale(bottom, top, ground, 12);
  const left = roomForTicks(y.ticks(4));
  const slot = (width - left) / clusters.length;
  const box = ({ code }, c, x) => {
    const [low, first, median, third, high] = variable.quartiles[c];
    const half = Math.min(0.33 * slot, 17);
    const text = (value) => formatNumber(value, 5);
    const arrow = (value, direction) => `M${x - 3},${y(value) + 4 * direction}l3,${-4 * direction}l3,${4 * direction}`;
    const whiskers = `M${x},${y(Math.max(low, bottom))}V${y(first)}M${x},${y(third)}V${y(Math.min(high, top))}`;
    return withFigures(svg("g", { class: "box", stroke: colorOf(code), opacity: emphasis(code), "stroke-width": 1.2 },
      svg("rect", { class: "backdrop", x: x - slot / 2 + 1, y: 4, width: slot - 2, height: ground, rx: 3 }),
      svg("path", { fill: "none", d: whiskers + (high > top ? arrow(top, 1) : "") + (low < bottom ? arrow(bottom, -1) : "") }),
      svg("rect", { x: x - half, y: y(third), width: 2 * half, height: y(first) - y(third), rx: 1.5, fill: colorOf(code), "fill-opacity": 0.3 }),
      line(x - half, y(median), x + half, y(median), { "stroke-width": 2.6 })),
    clusterName(code), `median ${text(median)}, mean ${text(variable.means[c])}`,
    `middle half ${text(first)} to ${text(third)}`, `range ${text(low)} to ${text(high)}`);
  };
  fill(sized(chart, width, ground + 22),
    valueAxis(y, y.ticks(4), left, width),
    clusters.map((cluster, c) => {
      const x = left + (c + 0.5) * slot;
      const number = String(numberOf(cluster.code));
      const isRoomy = slot >= 5.6 * number.length + 2;
      return [
        !variable.quartiles[c].includes(null) && box(cluster, c, x),
        label(0, 0, number, "middle", { transform: `translate(${x},${ground + 13})${isRoomy ? "" : " rotate(-90)"}`, style: slot < 18 ? "font-size:10px" : null }),
      ];
    }));
}

const boxPlots = (variable, clusters) => panel(variable, chartToFit(null, (chart, width) => drawBoxes(chart, width, variable, clusters)));

/** HTML, so that a long answer can wrap. */
function categoryShares(variable, clusters) {
  const cells = (cell) => html("div", { class: "cells" }, clusters.map(cell));
  return panel(variable, html("div", { class: "shares" },
    variable.categories.map((name, row) => [
      html("p", null, name),
      cells(({ code }, c) => {
        const share = variable.shares[c][row] ?? 0;
        const style = `--color:${colorOf(code)};--share:${100 * share}%;opacity:${emphasis(code)}`;
        return withFigures(html("span", { class: "share", style }, share > 0 && clusters.length <= 8 && formatShare(share)),
          clusterName(code), `${name}: ${formatShare(share)}`);
      }),
    ]),
    cells(({ code }) => html("small", null, String(numberOf(code))))));
}
