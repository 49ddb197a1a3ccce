// The Hierarchy section: the large dendrogram, and the list of what is selected.

const MOST_LISTED = 300;

const nameList = (members) => members.map((row) => (
  html("li", { style: `--color:${colorOf(clusterOf(row))}`, title: row.name }, shortened(row.name, 200))
));

function annotationLegend({ name, categories, colors, limits }) {
  const swatch = (style) => html("span", { class: "swatch", style });
  return html("p", { class: "categories" },
    html("strong", null, name),
    categories.map((category, i) => html("span", null, swatch(`background:${paletteColor(colors[i])}`), category)),
    limits && html("span", null,
      `${formatNumber(limits[0])} `,
      swatch(`width:80px;background:linear-gradient(to right,${colors.map(paletteColor)})`),
      formatNumber(limits[1])));
}

function drawBranch() {
  const { selected } = state;
  byId("branch").hidden = selected === null;
  if (selected === null) return;
  // One row comes with the others of its wedge, or of its cluster if that is smaller.
  const code = selected.row && clusterOf(selected.row);
  const isInSmallCluster = code && state.cut.level.size(code) < tree.sizes[selected.node];
  const { members, size, has } = isInSmallCluster ? groupSelection(state.cut.level, code) : selected.row ? branchSelection(selected.node) : selected;
  const first = present([selected.row, state.found.filter(has).slice(0, MOST_LISTED)]);
  const listed = [...new Set([...first, ...members.slice(0, MOST_LISTED)])].slice(0, MOST_LISTED);
  const [name, ...facts] = selectionWords(selected);
  fill(byId("branch-title"), shortened(name, 200), html("small", null, ` ${facts.join(", ")}`));
  fill(byId("branch-rows"), nameList(listed));
  byId("branch-note").textContent = sentences(
    selected.row && size > 1 && `Its ${isInSmallCluster ? "cluster" : "branch"} holds ${counted(size)}.`,
    listed.length < size && `Listed are ${formatNumber(listed.length)} of ${counted(size)}.`,
    listed.length < size && !selected.row && `The Data section has ${members.length === size ? "them all" : `a sample of ${formatNumber(members.length)}`}.`,
  );
}

function hierarchyNote({ isZoomed, view: [from, to], layout }) {
  const inSight = tree.sizes.slice(0, tipCount).filter((_, tip) => from <= tree.positions[tip] && tree.positions[tip] <= to);
  if (!hasDendrogram) return root ? "The tree has too many separate parts to draw. The Outline lists them." : `One ${word} has nothing to join.`;
  return sentences(
    tipCount < leafCount && `Shown are the top ${formatNumber(tipCount - 1)} merges.`,
    (tipCount < leafCount || layout.closed.some((node) => node >= tipCount)) && `Wedges are counted branches${layout.closed.some(branchTitle) ? ", named after their largest topic" : ""}.`,
    layout.floor > 0 && "The axis does not start at 0.",
    tree.heights[root] === null && "Dotted lines link parts that never joined.",
    state.cut.nodeClusters.slice(0, tipCount).includes(0) && "Grey branches are not in one cluster.",
    isZoomed && `Zoomed in on ${formatNumber(inSight.reduce((a, b) => a + b, 0))} of ${counted(leafCount)}.`,
  );
}

function setUpHierarchy() {
  const dendrogram = linkedDendrogram(byId("dendrogram"), (width) => (width > 600 ? 470 : 380) + (tipCount < leafCount && !ownCut.titlesAreTraits ? 90 : 0), true);
  const placeCutLine = addCutLine(dendrogram);
  dendrogram.afterDraw = () => {
    placeCutLine();
    enable("zoom-out", dendrogram.isZoomed);
    enable("zoom-reset", dendrogram.isZoomed);
    byId("hierarchy-note").textContent = hierarchyNote(dendrogram);
  };
  dendrogram.afterDraw();
  fill(byId("bar-legends"), report.annotations.map(annotationLegend));
  for (const help of document.querySelectorAll(".about-dendrogram")) help.hidden = !hasDendrogram;
  byId("zoom-in").onclick = () => dendrogram.zoom(2, tree.positions[state.selected?.node]);
  byId("zoom-out").onclick = () => dendrogram.zoom(0.5);
  byId("zoom-reset").onclick = () => dendrogram.zoomTo(root);
  byId("branch-zoom").onclick = () => dendrogram.zoomTo(state.selected.node);
  byId("branch-clear").onclick = () => {
    change({ selected: null });
    dendrogram.chart.focus({ preventScroll: true });
  };
  follow(["selected", "cut", "found", "titles"], drawBranch);
  follow(["selected"], () => state.selected && dendrogram.reveal(state.selected.node));
  return dendrogram;
}
