// The headline, the slider and the table of clusters.

function setUpSlider() {
  const slider = byId("k");
  // Its value is k itself. A k far past the others takes the next free stop.
  const first = stops[0].k;
  Object.assign(slider, { min: first, max: first + stops.length - 1, disabled: stops.length === 1 });
  slider.addEventListener("input", () => chooseCut(stops[slider.value - first]));
  byId("own-cut").textContent = `Back to the report's ${counted(ownCut.k, "cluster")}`;
  byId("own-cut").onclick = () => chooseCut(ownCut);
  follow(["cut"], () => {
    slider.value = first + stops.findLastIndex(({ k }) => k <= state.cut.k);
    slider.setAttribute("aria-valuetext", counted(state.cut.k, "cluster"));
    byId("k-value").textContent = formatNumber(state.cut.k);
    byId("own-cut").hidden = state.cut === ownCut;
  });
  follow(["width"], () => document.documentElement.style.setProperty("--bar", `${byId("bar").offsetHeight}px`));
}

/** A title that only sums up the traits gives way to them. */
function titleCell({ code, traits }) {
  const { level } = state.cut;
  const title = state.cut.titlesAreTraits && traits.length ? givenTitle(level, code) : titleOf(level, code);
  return [
    title && html("strong", { class: "title" }, title),
    traits.map(([quality, name]) => html("span", { class: "trait" }, quiet(quality), ` ${name} `)),
  ];
}

function summaryColumns({ clusters, level }) {
  const any = (fact) => clusters.some((cluster) => cluster[fact] !== null);
  const share = ({ code }) => level.size(code) / leafCount;
  return present([
    { heading: "Cluster", kind: "cluster", cell: clusterButton },
    { heading: state.cut.titlesAreTraits ? "Stands out by" : "Title", kind: "about", cell: titleCell },
    { heading: "Size", kind: "size number", cell: ({ code }) => formatNumber(level.size(code)) },
    { heading: "Share", kind: "share number", cell: (cluster) => [formatShare(share(cluster)), meter(share(cluster), colorOf(cluster.code))] },
    any("weight") && { heading: "Weight", kind: "weight number", cell: ({ weight }) => formatNumber(weight) },
    { heading: "Silhouette", kind: "silhouette number", cell: ({ silhouette }) => [formatScore(silhouette), meter(silhouette)] },
    any("stability") && { heading: "Stability", kind: "stability", cell: ({ stability }) => stability ?? "–" },
    { heading: `Typical ${word}`, kind: "medoid", cell: ({ code }) => shortened(level.medoid(code)?.name ?? "–", 240) },
    { heading: "", kind: "action", cell: ({ code }) => renameButton(code) },
  ]);
}

function drawSummary() {
  const { k, clusters, verdict, cautions, note, level } = state.cut;
  const columns = summaryColumns(state.cut);
  byId("headline").textContent = `${counted(leafCount - level.leftOut)} in ${counted(k, "cluster")}`;
  byId("verdict").textContent = verdict;
  byId("clusters-note").textContent = note;
  fill(byId("cautions"), cautions.map((caution) => html("li", null, caution))).hidden = cautions.length === 0;
  byId("clusters").style.setProperty("--digits", String(greatest([0, ...clusters.map(({ code }) => numberOf(code))])).length);
  fill(byId("clusters"),
    html("thead", null, html("tr", null, columns.map(({ heading, kind }) => html(heading ? "th" : "td", { scope: "col", class: kind }, heading)))),
    html("tbody", null, clusters.map((cluster) => html("tr", null, columns.map(({ heading, kind, cell }) => (
      html("td", { class: kind, "data-heading": heading }, cell(cluster))
    ))))));
}

function setUpSummary() {
  setUpSlider();
  follow(["cut", "selected", "titles"], drawSummary);
}
