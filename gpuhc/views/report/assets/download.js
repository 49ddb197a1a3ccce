// The rows as a CSV file. Python gives the headings, and the patterns that keep a cell from being a formula.

const formula = new RegExp(`^(?:${report.formulaPattern})`);
const signedNumber = new RegExp(`^(?:${report.signedNumberPattern})$`);

function csvField(cell) {
  const text = formula.test(cell) && !signedNumber.test(cell) ? `'${cell}` : cell;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** Every row of the page in input order, whatever the table is filtered or sorted by. */
function download() {
  const columns = [...inputColumns, clusterColumn, titleColumn];
  const csvLine = (cellOf) => `${columns.map((column) => csvField(cellOf(column))).join(",")}\r\n`;
  // The byte-order mark tells Excel that the file is UTF-8.
  const lines = ["\ufeff", csvLine(({ name }) => name), ...rows.map((row) => csvLine(({ read }) => read(row)))];
  const href = URL.createObjectURL(new Blob([lines.join("")], { type: "text/csv" }));
  html("a", { href, download: `clusters-k${state.cut.k}${isSample ? "-sample" : ""}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function setUpDownload() {
  byId("download").textContent = isSample ? "Download the sample" : "Download CSV";
  byId("download").onclick = download;
}
