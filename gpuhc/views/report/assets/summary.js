// The headline, the slider and the table of clusters.

function setUpSlider() {
  const slider = byId("k");
  // Its value is k itself. A k far past the others takes the next free stop.
  const first = report.cuts[0].k;
  Object.assign(slider, { min: first, max: first + report.cuts.length - 1 });
  slider.disabled = report.cuts.length === 1;
  slider.addEventListener("input", () => chooseK(report.cuts[slider.value - first].k));
  follow(["cut"], () => {
    slider.value = first + report.cuts.indexOf(state.cut);
    slider.setAttribute("aria-valuetext", counted(state.cut.k, "cluster"));
    byId("k-value").textContent = formatNumber(state.cut.k);
  });
}

function drawSummary() {
  const { k, clusters, verdict, note } = state.cut;
  const total = tree.sizes[root];
  const hasTraits = clusters.some(({ traits }) => traits.length);
  const hasWeights = clusters[0].weight !== null;
  const heading = (text, attributes) => html("th", { scope: "col", ...attributes }, text);
  const numberCell = (...content) => html("td", { class: "number" }, content);
  byId("headline").textContent = `${counted(total)} in ${counted(k, "cluster")}`;
  byId("verdict").textContent = verdict;
  byId("clusters-note").textContent = note;
  fill(byId("clusters"),
    html("thead", null, html("tr", null,
      heading("Cluster"),
      heading("Size", { class: "number" }),
      heading("Share", { class: "number" }),
      html("td"),
      hasWeights && heading("Weight", { class: "number" }),
      heading("Silhouette", { class: "number" }),
      html("td"),
      heading(`Typical ${word}`),
      hasTraits && heading("Stands out by"))),
    html("tbody", null, clusters.map((cluster) => html("tr", null,
      html("td", null, clusterButton(cluster)),
      numberCell(formatNumber(cluster.size)),
      numberCell(html("span", { class: "quiet" }, formatShare(cluster.size / total))),
      html("td", null, meter(cluster.size / total, colorOf(cluster.number))),
      hasWeights && numberCell(formatNumber(cluster.weight)),
      numberCell(formatScore(cluster.silhouette)),
      html("td", null, meter(cluster.silhouette)),
      html("td", { class: "clips" }, cluster.medoid ?? "–"),
      hasTraits && html("td", null, cluster.traits.map(([quality, name]) => (
        html("span", { class: "trait" }, html("span", { class: "quiet" }, quality), ` ${name}`)
      )))))));
}

function setUpSummary() {
  setUpSlider();
  follow(["cut", "selected"], drawSummary);
}
