// The Data section: the sortable table, and the command for the current cut.

const PAGE_LENGTH = 20;
const PRINTED_LENGTH = 500;
// The letters that fit across a printed page.
const PRINTED_WIDTH = 112;

const plainNumber = (text) => (Number.isNaN(Number(text)) ? null : Number(text));

/** The input's columns in its order. Their cells are as typed, and `ranks` sorts those that are not plain numbers. */
const inputColumns = report.columns.map(({ part, ...column }) => {
  const { cells, ranks } = part ? parts[part] : { cells: parts.names, ranks: parts.rows.nameRanks };
  const read = (row) => cells[row.index];
  const sortKey = (row) => (ranks ? ranks[row.index] : read(row) === "" ? null : column.isNumber ? plainNumber(read(row)) : read(row));
  return { ...column, isName: !part, isText: !ranks && !column.isNumber, read, sortKey };
});
const nameColumn = inputColumns.find(({ isName }) => isName);
const clusterColumn = { name: "cluster", read: (row) => String(numberOf(clusterOf(row))), sortKey: (row) => numberOf(clusterOf(row)) };
const rowTitle = (row) => (clusterOf(row) ? titleOf(state.cut.level, clusterOf(row)) : "");
const titleColumn = { name: "title", isText: true, read: rowTitle, sortKey: (row) => rowTitle(row) || null };
const listing = { filter: "all", sortedBy: null, descending: false, page: 0 };

function filters() {
  const { selected, found, cut } = state;
  const where = (test) => () => rows.filter(test);
  return new Map(present([
    { value: "all", text: "All clusters", list: () => rows },
    selected !== null && { value: "selected", text: "The selection", list: () => selected.members },
    found.length > 0 && { value: "found", text: "The search's matches", list: () => found },
    cut.clusters.map(({ code }) => ({ value: String(code), text: clusterName(code), list: where((row) => clusterOf(row) === code) })),
    cut.level.leftOut > 0 && { value: "0", text: "In no cluster", list: () => cut.level.members.get(0) ?? [] },
    clusteredRows.length < rows.length && { value: "left-out", text: "Left out", list: where((row) => row.tip === null) },
  ]).map((filter) => [filter.value, filter]));
}

function sortedRows(listed, { sortedBy, descending }) {
  if (!sortedBy) return listed;
  const compare = sortedBy.isText ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => a - b;
  return listed.map((row) => [sortedBy.sortKey(row), row]).sort(([a], [b]) => {
    if (a === null || b === null) return (a === null) - (b === null);
    return descending ? compare(b, a) : compare(a, b);
  }).map(([, row]) => row);
}

/** A computed number has digits that nobody typed. The download keeps them. */
const cellText = (column, row) => {
  const text = column.read(row);
  return column.isNumber && /\.\d{8}/.test(text) ? formatNumber(Number(text), 7) : text;
};

function dataCell(column, row) {
  if (column === clusterColumn) return html("td", null, clusterOf(row) ? chip(clusterOf(row)) : quiet(rowPlace(row)));
  const text = cellText(column, row);
  return html("td", { class: column.isNumber ? "number" : text.length > 24 ? "long" : null }, shortened(text, 400) || "–");
}

function dataTable(columns, page) {
  const heading = (column, i) => html("th", {
    scope: "col",
    class: present([column.isNumber && "number", column.name.length > 24 && "long"]).join(" "),
    "aria-sort": listing.sortedBy !== column ? null : listing.descending ? "descending" : "ascending",
  // Browsers repeat the headings on each printed page, but not if they are buttons.
  }, state.printing ? column.name : html("button", {
    "data-key": `column-${i}`,
    click: () => relist({ sortedBy: column, descending: listing.sortedBy === column && !listing.descending }),
  }, column.name));
  return html("table", { class: columns.length < 4 ? "tight narrow" : "tight" },
    html("thead", null, html("tr", null, columns.map(heading))),
    html("tbody", null, page.map((row) => html("tr", null, columns.map((column) => dataCell(column, row))))));
}

/** Paper does not scroll, so a wide table goes on in further ones, each with the names again. */
function printedBlocks([name, cluster, ...others], page) {
  const lettersOf = (column) => 2 + Math.min(greatest([column.name.length, ...page.map((row) => cellText(column, row).length)]), 30);
  const blocks = [[name, cluster]];
  let used = lettersOf(name) + lettersOf(cluster);
  const repeated = used;
  for (const column of others) {
    if (used + lettersOf(column) > PRINTED_WIDTH) [blocks[blocks.length], used] = [[name, cluster], repeated];
    blocks.at(-1).push(column);
    used += lettersOf(column);
  }
  return blocks;
}

let listedRows = [];

function drawRows() {
  const hasTitles = !state.cut.titlesAreTraits || state.cut.clusters.some(({ code }) => givenTitle(state.cut.level, code));
  const columns = present([nameColumn, clusterColumn, hasTitles && titleColumn, inputColumns.filter(({ isName }) => !isName)]);
  const length = state.printing ? PRINTED_LENGTH : PAGE_LENGTH;
  const lastPage = Math.max(0, Math.ceil(listedRows.length / PAGE_LENGTH) - 1);
  listing.page = clamp(listing.page, 0, lastPage);
  const start = state.printing ? 0 : listing.page * length;
  const page = listedRows.slice(start, start + length);
  const blocks = state.printing ? printedBlocks(columns, page) : [columns];
  fill(byId("rows"), blocks.map((block) => dataTable(block, page)));
  const noun = isSample ? `sampled ${word}` : word;
  const { filter, sortedBy, descending } = listing;
  byId("page-range").textContent = page.length === 0 ? `No ${word}s` : `${formatNumber(start + 1)} to ${formatNumber(start + page.length)} of ${counted(listedRows.length, noun)}`;
  byId("listing-note").textContent = sentences(
    filter !== "all" ? `${filters().get(filter).text}. That is ${formatNumber(listedRows.length)} of ${counted(rows.length, noun)}.`
      : !isSample && (!state.printing || page.length === rows.length) && `Every ${word} with its cluster.`,
    state.printing && page.length < listedRows.length && `Printed are the first ${formatNumber(page.length)} of ${formatNumber(listedRows.length)}.`,
    sortedBy ? `Sorted by ${sortedBy.name}${descending ? ", descending" : ""}.` : !state.printing && "A heading sorts.",
    blocks.length > 1 && `The columns take ${blocks.length} tables.`,
  );
  enable("previous-page", listing.page > 0);
  enable("next-page", listing.page < lastPage);
}

function relist(changes) {
  const choices = filters();
  if (changes) Object.assign(listing, { page: 0 }, changes);
  if (!choices.has(listing.filter)) listing.filter = "all";
  fill(byId("row-filter"), [...choices.values()].map(({ value, text }) => html("option", { value }, shortened(text, 50)))).value = listing.filter;
  listedRows = sortedRows(choices.get(listing.filter).list(), listing);
  drawRows();
}

function setUpData() {
  byId("row-filter").onchange = (event) => relist({ filter: event.target.value });
  for (const [id, step] of [["previous-page", -1], ["next-page", 1]]) {
    byId(id).onclick = () => {
      listing.page += step;
      drawRows();
    };
  }
  byId("branch-data").onclick = () => {
    relist({ filter: "selected" });
    byId("data").scrollIntoView();
    byId("row-filter").focus({ preventScroll: true });
  };
  follow(["cut", "selected", "found", "titles", "printing"], () => {
    relist();
    byId("command").textContent = state.cut.command;
  });
}
