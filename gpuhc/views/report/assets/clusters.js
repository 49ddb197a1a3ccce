// How a cluster of the current cut appears anywhere on the page, and how it gets a new name.

const clusterOf = (row) => state.cut.level.codeOf(row);
const colorOf = (code) => state.cut.level.color(code);
const numberOf = (code) => state.cut.level.number(code);
const textColorOf = (code) => `var(--on-${state.cut.level.colors[code - 1]})`;
const nodeColor = (node) => colorOf(state.cut.nodeClusters[node]);
const givenTitle = (level, code) => state.titles[level.identity(code)];
/** Python leaves out a title that only repeats the name of a cluster's one row. */
const ownTitle = (level, code) => level.titles[code - 1] ?? level.medoid(code)?.name ?? "";
const titleOf = (level, code) => (code ? givenTitle(level, code) ?? ownTitle(level, code) : "In no cluster");

let largestTopics = null;

/** The title of the largest topic in a branch, and whether that topic is all of it. */
function branchTitle(node) {
  if (state.cut.titlesAreTraits) return null;
  if (!largestTopics) {
    largestTopics = [];
    for (const level of topicLevels) {
      level.sizes.forEach((size, i) => {
        for (let above = level.medoid(i + 1)?.tip ?? null; above !== null; above = parents[above]) {
          if (tree.sizes[above] >= size && !(largestTopics[above]?.size >= size)) largestTopics[above] = { size, title: ownTitle(level, i + 1) };
        }
      });
    }
  }
  const { size, title } = largestTopics[node] ?? {};
  // A small topic would only mislead about the rest.
  return size >= tree.sizes[node] / 5 ? { title, isWhole: size === tree.sizes[node] } : null;
}

function clusterName(code) {
  if (!code) return "In no cluster";
  return present([`Cluster ${numberOf(code)}`, titleOf(state.cut.level, code)]).join(": ");
}

const chipStyle = (code) => `background:${colorOf(code)};color:${textColorOf(code)}`;
const chip = (code) => html("span", { class: "chip", style: chipStyle(code) }, String(numberOf(code)));

/** A chip that selects its cluster everywhere. */
function clusterButton({ code }) {
  const { level } = state.cut;
  return html("button", {
    class: "chip", style: chipStyle(code), "data-key": `cluster-${code}`, title: clusterName(code),
    "aria-label": clusterName(code), "aria-pressed": state.selected?.key === groupKey(level, code),
    click: () => toggleSelection(groupSelection(level, code)),
  }, String(numberOf(code)));
}

/** The clusters' chips, with their titles while those are few enough to read. */
const legend = (clusters) => clusters.map((cluster) => html("span", null,
  clusterButton(cluster),
  clusters.length <= 12 && html("span", { class: "clips" }, titleOf(state.cut.level, cluster.code))));

function renameButton(code) {
  const { level } = state.cut;
  const [dialog, field] = [byId("rename"), byId("new-title")];
  const rename = () => {
    byId("rename-label").textContent = `A name for cluster ${numberOf(code)}`;
    Object.assign(field, { value: titleOf(level, code), placeholder: ownTitle(level, code) });
    byId("rename-cancel").onclick = () => dialog.close();
    dialog.onsubmit = () => {
      dialog.close();
      change({ titles: { ...state.titles, [level.identity(code)]: field.value.trim() || undefined } });
    };
    dialog.showModal();
    field.select();
  };
  return html("button", {
    class: "rename link screen", "data-key": `rename-${code}`, "aria-label": `Rename cluster ${numberOf(code)}`, click: rename,
  }, "Rename");
}
