// Finds rows by name, in any case and without their accents.

const MOST_OFFERED = 8;

const folded = (text) => (/^[ -~]*$/.test(text) ? text : text.normalize("NFKD").replace(/\p{M}/gu, "")).toLowerCase();
let foldedNames = null;

/** Exact matches come first. A name that the page holds only the start of matches by that. */
function findRows(typed) {
  const query = folded(typed);
  if (!query) return { found: [], exact: 0 };
  foldedNames ??= rows.map((row) => folded(row.name).trim());
  const isShortened = (row) => report.longestName !== null && row.name.endsWith("…");
  const isExact = (row) => (
    foldedNames[row.index] === query || (isShortened(row) && query.startsWith(folded(row.name.slice(0, -1))))
  );
  const rank = (row) => (row.name === typed ? 0 : isExact(row) ? 1 : foldedNames[row.index].includes(query) ? 2 : 3);
  const ranked = groupBy(rows, rank);
  const [same, alike, partial] = [0, 1, 2].map((place) => ranked.get(place) ?? []);
  return { found: [...same, ...alike, ...partial], exact: same.length + alike.length };
}

const rowPlace = (row) => (row.tip === null ? "left out" : clusterOf(row) ? `cluster ${numberOf(clusterOf(row))}` : "no cluster");
const rowAnswer = (row) => `${shortened(row.name, 60)}, ${rowPlace(row)}`;

function searchWords(exact, visited) {
  const { found } = state;
  if (visited >= 0) return rowAnswer(found[visited]) + (found.length > 1 ? ` (${formatNumber(visited + 1)} of ${formatNumber(found.length)})` : "");
  const count = `${formatNumber(found.length)} found${isSample ? " in the sample" : ""}`;
  if (exact) return `${rowAnswer(found[0])}. ${count}.`;
  return sentences(
    found.length ? `${count}${isSample ? ", but not this exact name" : ""}.` : isSample ? "Not in the sample." : "No name contains this.",
    isSample && `This page holds ${formatNumber(rows.length)} of ${formatNumber(report.rowCount)} names. The command under Data gives the cluster of all.`,
    report.longestName !== null && `Long names are searched in their first ${report.longestName} letters.`,
  );
}

function setUpSearch(dendrogram) {
  const search = byId("search");
  let [exact, visited] = [0, -1];
  const visit = (index) => {
    const row = state.found[index];
    visited = index;
    byId("matches").hidden = true;
    change({ selected: row.tip === null ? null : rowSelection(row) });
    draw();
    if (row.tip === null) return;
    dendrogram.zoomTo(row.tip);
    const isShown = ["hierarchy", "map"].includes(sectionInSight()?.id) && tipCount === leafCount;
    if (tipCount < leafCount) revealInOutline(row);
    else if (!isShown) byId("hierarchy").scrollIntoView();
  };
  const draw = () => {
    byId("search-panel").hidden = !search.value.trim();
    byId("search-result").textContent = search.value.trim() && searchWords(exact, visited);
    fill(byId("matches"), state.found.slice(0, MOST_OFFERED).map((row, i) => html("li", null, html("button", {
      "data-key": `match-${i}`, click: () => { search.focus({ preventScroll: true }); visit(i); },
    }, html("span", { class: "clips" }, shortened(row.name, 200)), quiet(rowPlace(row))))));
  };
  const find = () => {
    const result = findRows(search.value.trim());
    [exact, visited] = [result.exact, -1];
    byId("matches").hidden = false;
    change({ found: result.found });
  };
  assemble(search, {
    input: find,
    click: () => { byId("matches").hidden = false; },
    keydown: (event) => event.key === "Enter" && state.found.length > 0 && visit((visited + 1) % state.found.length),
  });
  for (const leaving of ["pointerdown", "focusin"]) {
    addEventListener(leaving, (event) => { byId("matches").hidden ||= !byId("finder").contains(event.target); });
  }
  follow(["cut", "found"], draw);
  // On a large page the reader may have typed before the names were unpacked.
  find();
}
