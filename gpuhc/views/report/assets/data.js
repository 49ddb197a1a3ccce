// The Data section: the sortable table, its download, and the command for the current cut.

const PAGE_LENGTH = 20;
const PRINTED_LENGTH = 500;

const columns = [
  { name: report.nameHeading, isText: true, read: (row) => row.name },
  { name: report.clusterHeading, read: clusterOf },
  ...report.columns.map((column, i) => ({ ...column, read: (row) => row.cells[i] })),
];
const [nameColumn, clusterColumn] = columns;
const listing = { filter: "all", sortedBy: null, descending: false, page: 0, length: PAGE_LENGTH };

function listedRows() {
  const { filter, sortedBy, descending } = listing;
  const listed = filter === "branch" ? rowsOf(state.selected)
    : rows.filter((row) => filter === "all" || String(clusterOf(row)) === filter);
  if (!sortedBy) return listed;
  const compare = sortedBy.isText ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => a - b;
  return listed.sort((first, second) => {
    const [a, b] = [sortedBy.read(first), sortedBy.read(second)];
    if (a === null || b === null) return (a === null) - (b === null);
    return descending ? compare(b, a) : compare(a, b);
  });
}

function dataCell(column, row) {
  const value = column.read(row);
  if (column === clusterColumn) return html("td", { class: value ? null : "quiet" }, value ? chip(value) : "left out");
  if (column.isText) return html("td", { class: "clips" }, shortened(value ?? "–", 200));
  column.format ??= columnFormat(rows.map(column.read), 7);
  return html("td", { class: "number" }, column.format(value));
}

function drawRows() {
  const listed = listedRows();
  const lastPage = Math.max(0, Math.ceil(listed.length / listing.length) - 1);
  listing.page = clamp(listing.page, 0, lastPage);
  const start = listing.page * listing.length;
  const page = listed.slice(start, start + listing.length);
  const heading = (column, i) => html("th", {
    scope: "col",
    class: column.isText || column === clusterColumn ? null : "number",
    "aria-sort": listing.sortedBy !== column ? null : listing.descending ? "descending" : "ascending",
  // Browsers repeat the headings on each printed page, but not if they are buttons.
  }, listing.length === PRINTED_LENGTH ? shortened(column.name, 40) : html("button", {
    class: "clips", "data-key": `column-${i}`,
    click: () => relist({ sortedBy: column, descending: listing.sortedBy === column && !listing.descending }),
  }, shortened(column.name, 200)));
  fill(byId("rows"),
    html("thead", null, html("tr", null, columns.map(heading))),
    html("tbody", null, page.map((row) => html("tr", null, columns.map((column) => dataCell(column, row))))));
  byId("page-range").textContent = page.length === 0 ? `No ${word}s`
    : `${formatNumber(start + 1)} to ${formatNumber(start + page.length)} of ${counted(listed.length, report.sampled ? `sampled ${word}` : word)}`;
  enable("previous-page", listing.page > 0);
  enable("next-page", listing.page < lastPage);
}

function relist(changes) {
  Object.assign(listing, { page: 0 }, changes);
  drawRows();
}

function drawFilter() {
  const choices = present([
    { value: "all", text: "All clusters" },
    state.selected !== null && { value: "branch", text: "Selected branch" },
    state.cut.clusters.map(({ number }) => ({ value: String(number), text: `Cluster ${number}` })),
    clusteredRows.length < rows.length && { value: "0", text: "Left out" },
  ]);
  if (!choices.some(({ value }) => value === listing.filter)) listing.filter = "all";
  fill(byId("row-filter"), choices.map(({ value, text }) => html("option", { value }, text))).value = listing.filter;
}

const formula = new RegExp(`^(?:${report.formulaPattern})`);
const signedNumber = new RegExp(`^(?:${report.signedNumberPattern})$`);

function csvField(value) {
  if (typeof value !== "string") return String(value ?? "");
  const text = formula.test(value) && !signedNumber.test(value) ? `'${value}` : value;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** Every row of the page in input order, whatever the table is filtered or sorted by. */
function download() {
  const ordered = [nameColumn, ...columns.slice(2), clusterColumn];
  const lines = [ordered.map(({ name }) => name), ...rows.map((row) => ordered.map(({ read }) => read(row)))];
  // The byte-order mark tells Excel that the file is UTF-8.
  const text = `\ufeff${lines.map((values) => `${values.map(csvField).join(",")}\r\n`).join("")}`;
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  html("a", { href, download: `clusters-k${state.cut.k}${report.sampled ? "-sample" : ""}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function setUpData() {
  byId("download").textContent = report.sampled ? "Download the sample" : "Download CSV";
  byId("rows").classList.toggle("narrow", columns.length < 4);
  byId("download").onclick = download;
  byId("row-filter").onchange = (event) => relist({ filter: event.target.value });
  byId("previous-page").onclick = () => relist({ page: listing.page - 1 });
  byId("next-page").onclick = () => relist({ page: listing.page + 1 });
  byId("branch-data").onclick = () => {
    relist({ filter: "branch" });
    drawFilter();
    byId("data").scrollIntoView();
    byId("row-filter").focus();
  };
  addEventListener("beforeprint", () => {
    relist({ length: PRINTED_LENGTH });
    // Paper does not scroll, so a wide table shrinks to the page.
    byId("rows").style.setProperty("--fit", Math.min(1, 1000 / byId("rows").offsetWidth));
  });
  addEventListener("afterprint", () => relist({ length: PAGE_LENGTH }));
  follow(["cut", "selected"], () => {
    drawFilter();
    drawRows();
    byId("command").textContent = report.command.join(String(state.cut.k));
  });
}
