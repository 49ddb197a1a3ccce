// The rows that the reader has picked: a branch, a cluster or topic, or one row.

/** `size` counts all of the tree's rows, and `members` are those on this page. */
function selection(key, size, members, more) {
  const held = new Set(members);
  const tips = new Set(members.map((row) => row.tip));
  let node = members[0]?.tip ?? root;
  for (const tip of tips) while (!holds(node, tip)) node = parents[node];
  return { key, size, members, tips, node, has: (row) => held.has(row), ...more };
}

function branchSelection(node) {
  if (node === null) return null;
  const members = clusteredRows.filter((row) => holds(node, row.tip));
  return selection(`branch-${node}`, tree.sizes[node], members, { node, row: tree.sizes[node] === 1 ? members[0] : undefined });
}

const rowSelection = (row) => selection(`row-${row.index}`, 1, [row], { row });
const groupKey = (level, code) => `group-${level.identity(code)}`;
const groupSelection = (level, code) => (
  selection(groupKey(level, code), level.size(code), level.members.get(code) ?? [], { level, code })
);
const isWholeBranch = ({ node, size }) => tree.sizes[node] === size;
const toggleSelection = (selected) => change({ selected: state.selected?.key === selected.key ? null : selected });

/** The code of the one cluster that holds all of the selection, or null. */
function selectedCluster() {
  const members = state.selected?.members ?? [];
  const code = members.length ? clusterOf(members[0]) : null;
  return members.every((row) => clusterOf(row) === code) ? code : null;
}

function placeWords(code) {
  if (code === null) return "in several clusters";
  return code ? `in cluster ${numberOf(code)}` : "in no cluster";
}

function heightWords(node) {
  if (tree.sizes[node] === 1) return null;
  return tree.heights[node] === null ? "never joined" : `joined at height ${formatNumber(tree.heights[node])}`;
}

/** A heading, and then some facts. */
function selectionWords(selected) {
  const { row, level, code, size, node } = selected;
  const title = row?.name ?? (level && titleOf(level, code));
  return present([title, !row && counted(size), isWholeBranch(selected) && heightWords(node), placeWords(selectedCluster())]);
}
