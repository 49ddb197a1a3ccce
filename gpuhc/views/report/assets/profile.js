// The Profile section. A variable's lists have one entry for each of the profiled clusters.

function strengthTable(variables) {
  return html("div", null,
    html("h3", null, "What separates the clusters"),
    html("p", { class: "note" }, "η² is the share of a variable's variation that the clusters explain."),
    html("table", { id: "strength", class: "tight", style: `--bars:${variables.length}` }, html("tbody", null, variables.map((variable) => html("tr", null,
      html("td", null, variableName(variable)),
      html("td", null, meter(variable.eta)),
      html("td", { class: "number" }, formatScore(variable.eta)))))));
}

function variableProfile(variables, clusters) {
  const kinds = groupBy(variables, ({ shares }) => (shares ? categoryShares : boxPlots));
  const leastWidth = clusters.length > 6 ? 300 : clusters.length > 4 || state.width > 720 ? 230 : 160;
  const multiples = (kind, heading, note) => kinds.has(kind) && [
    html("h3", { class: "apart" }, heading),
    html("p", { class: "note" }, note),
    html("div", { class: "multiples", style: `--least:${leastWidth}px` }, kinds.get(kind).map((variable) => kind(variable, clusters))),
  ];
  return [
    html("div", { class: "halves" }, radar(variables, clusters), strengthTable(variables)),
    multiples(boxPlots, "Numbers by cluster, strongest first",
      "A box spans the middle half, around the median. Whiskers span the range, with an arrow where it goes on."),
    multiples(categoryShares, "Categories by cluster, strongest first", "Each column shows the shares within one cluster."),
  ];
}

function setUpProfile() {
  follow(["cut", "selected", "titles", "width"], () => {
    const { k, variables } = state.cut;
    const clusters = state.cut.clusters.filter(({ profiled }) => profiled);
    focusedCluster = selectedCluster();
    byId("profile-note").textContent = sentences(
      "What sets each cluster apart.",
      variables.length > 0 && [
        !state.printing && "Point at a mark, tap it or use the arrow keys for its figures.",
        clusters.length < k && `Shown are the ${clusters.length} largest clusters.`,
        variables.length < report.variableCount && `Shown are the ${variables.length} strongest of ${counted(report.variableCount, "variable")}.`,
      ],
    );
    fill(byId("profile-legend"), legend(clusters));
    drawCharts(fill(byId("profile-body"), report.distances ? distanceProfile() : variableProfile(variables, clusters)));
  });
}
