// The Map section: the dots, what colours them, and a linked dendrogram.

function setUpMap() {
  const scatter = linkedScatter(byId("scatter"), true);
  const drawLegend = () => fill(byId("map-legend"), scatter.annotation ? annotationLegend(scatter.annotation) : legend(state.cut.clusters));
  const choice = byId("map-colors");
  choice.hidden = report.annotations.length === 0;
  fill(choice, ["cluster", ...report.annotations.map(({ name }) => name)].map((name) => html("option", null, `Colour by ${shortened(name, 40)}`)));
  choice.onchange = () => {
    scatter.annotation = report.annotations[choice.selectedIndex - 1] ?? null;
    scatter.draw();
    scatter.drawMarks();
    drawLegend();
  };
  follow(["cut", "selected", "titles"], drawLegend);
  follow(["width", "selected"], () => {
    const beyond = scatter.dots.filter(({ isBeyond }) => isBeyond).length;
    byId("map-note").textContent = sentences(
      beyond > 0 && `${counted(beyond, "outlier")} drawn on the edge.`,
      scatter.lit !== scatter.dots && `Only the selection of ${counted(state.selected.size)} is in colour.`,
    );
  });
  setUpStepper();
  linkedDendrogram(byId("map-dendrogram"), () => (state.width < 760 ? 260 : byId("stepper").hidden ? 460 : 340));
}
