// The merges of a small tree, one at a time.

const MOST_STEPPED = 200;

/** The corners of the smallest convex shape around some dots. */
function hull(dots) {
  const sorted = [...dots].sort((a, b) => a.x - b.x || a.y - b.y);
  const turn = (a, b, c) => (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x);
  const half = (run) => run.reduce((chain, dot) => {
    while (chain.length > 1 && turn(chain.at(-2), chain.at(-1), dot) <= 0) chain.pop();
    return [...chain, dot];
  }, []);
  return [...half(sorted), ...half(sorted.reverse())];
}

/** The groups that the merges so far have formed on a map, with the newest one outlined. */
function mergedGroups({ dots, size }) {
  const newest = tipCount + state.step - 1;
  const groups = tree.children.slice(0, state.step).map((_, merge) => tipCount + merge)
    .filter((node) => node === newest || parents[node] > newest);
  const blob = (node, color, margin, opacity) => svg("polygon", {
    class: "group", points: hull(dots.filter(({ row }) => holds(node, row.tip))).map(({ x, y }) => [x, y]),
    fill: color, stroke: color, "stroke-width": size + margin, "stroke-linejoin": "round", "stroke-linecap": "round", opacity,
  });
  return [blob(newest, "var(--ink)", 14, 1), blob(newest, "var(--paper)", 10, 1), groups.map((node) => blob(node, nodeColor(node), 10, 0.25))];
}

function setUpStepper() {
  const merges = tree.heights.slice(tipCount).filter((height) => height !== null).length;
  if (merges === 0 || leafCount > MOST_STEPPED) return;
  byId("stepper").hidden = false;
  byId("next-merge").onclick = () => change({ step: Math.min((state.step ?? 0) + 1, merges), selected: null });
  byId("previous-merge").onclick = () => change({ step: state.step > 1 ? state.step - 1 : null });
  byId("stop-merging").onclick = () => change({ step: null });
  const side = (node) => {
    const first = shortened(nameOf(firstTip[node]), 30);
    return tree.sizes[node] === 1 ? first : `the group of ${first} (${counted(tree.sizes[node])})`;
  };
  follow(["step"], () => {
    const node = tipCount + state.step - 1;
    enable("next-merge", state.step !== merges);
    enable("previous-merge", state.step !== null);
    enable("stop-merging", state.step !== null);
    byId("merge-caption").textContent = state.step === null
      ? "See the tree grow, from the lowest merge to the highest."
      : `Merge ${state.step} of ${merges}: ${childrenOf(node).map(side).join(" joins ")} at height ${formatNumber(tree.heights[node])}.`;
  });
}
