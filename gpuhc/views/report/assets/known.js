// The Known groups section: each categorical annotation against the clusters.

function crossTable({ name, words, groups, counts }, clusters) {
  const cell = (count, code, total) => html("td", {
    class: count ? "number" : "number quiet",
    style: `background:color-mix(in srgb, ${colorOf(code)} ${(40 * count) / (total || 1)}%, transparent)`,
  }, formatNumber(count));
  return html("div", { class: "known" },
    html("h3", null, name),
    html("p", null, words),
    html("div", { class: "scrolls", tabindex: 0, role: "region", "aria-label": `${name} by cluster` }, html("table", { class: "tight" },
      html("thead", null, html("tr", null, html("th", { scope: "col" }, "Cluster"), groups.map((group) => html("th", { scope: "col", class: "number" }, group)))),
      html("tbody", null, clusters.map(({ code }, c) => {
        const total = counts[c].reduce((a, b) => a + b, 0);
        return html("tr", null, html("td", null, chip(code)), counts[c].map((count) => cell(count, code, total)));
      })))));
}

function setUpKnownGroups() {
  if (!byId("known")) return;
  follow(["cut"], () => {
    const clusters = state.cut.clusters.filter(({ profiled }) => profiled);
    byId("known-note").textContent = clusters.length < state.cut.k ? `Shown are the ${clusters.length} largest clusters.` : "";
    fill(byId("known-body"), state.cut.agreements.map((agreement) => crossTable(agreement, clusters)));
  });
}
