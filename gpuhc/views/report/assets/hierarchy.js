// The Hierarchy section, and what the pointer and the keyboard do on any dendrogram.

const MOST_LISTED = 300;

function describeNode(node) {
  const number = state.cut.nodeClusters[node];
  return [
    nameOf(node) ?? counted(tree.sizes[node]),
    tree.sizes[node] > 1 && `joined at height ${formatNumber(tree.heights[node])}`,
    number ? `in cluster ${number}` : "in several clusters",
  ];
}

/** Where an arrow key leads from the selected node. */
function neighbourOf(node, key) {
  if (node === null) return root;
  if (key === "ArrowUp") return parents[node] ?? node;
  if (key === "ArrowDown") return node < tipCount ? node : childrenOf(node)[0];
  const side = key === "ArrowLeft" ? 0 : 1;
  let above = node;
  while (above !== root && childrenOf(parents[above])[side] === above) above = parents[above];
  return above === root ? node : childrenOf(parents[above])[side];
}

function linkedDendrogram(chart, options) {
  const dendrogram = new Dendrogram(chart, options);
  let drag = null;
  const nodeUnder = (event) => (event.target.closest(".cut") ? null : dendrogram.nodeAt(pointerAt(chart, event)));
  assemble(chart, {
    pointerdown: (event) => {
      const onLine = event.target.closest(".cut");
      drag = onLine ? null : { x: pointerAt(chart, event).x, view: dendrogram.view, moved: false };
    },
    pointermove: (event) => {
      const distance = drag && event.buttons ? drag.x - pointerAt(chart, event).x : 0;
      if (Math.abs(distance) > 4 || (distance && drag.moved)) {
        const [from, to] = drag.view;
        const shift = (distance / (dendrogram.right - dendrogram.left)) * (to - from);
        drag.moved = true;
        chart.setPointerCapture(event.pointerId);
        dendrogram.show(from + shift, to + shift);
      }
      const hovered = event.buttons ? null : nodeUnder(event);
      change({ hovered });
      chart.classList.toggle("pointing", hovered !== null);
      showTooltip(event, hovered !== null && describeNode(hovered));
    },
    pointerleave: () => {
      change({ hovered: null });
      showTooltip();
    },
    pointerup: (event) => {
      if (drag && !drag.moved && event.button === 0) change({ selected: nodeUnder(event) });
      drag = null;
    },
    dblclick: (event) => dendrogram.zoomTo(nodeUnder(event) ?? root),
    // A plain wheel keeps scrolling the page. A pinch arrives as a wheel with Ctrl.
    wheel: (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      const center = dendrogram.x.invert(pointerAt(chart, event).x);
      dendrogram.zoom(Math.exp(-clamp(event.deltaY, -40, 40) / 100), center);
    },
    keydown: (event) => {
      if (event.target !== chart || event.ctrlKey || event.metaKey || event.altKey) return;
      if (event.key.startsWith("Arrow")) {
        change({ selected: neighbourOf(state.selected, event.key) });
        dendrogram.reveal(state.selected);
      } else if (["+", "=", "-"].includes(event.key)) {
        const center = state.selected === null ? undefined : tree.positions[state.selected];
        dendrogram.zoom(event.key === "-" ? 0.5 : 2, center);
      } else if (event.key === "Escape") {
        change({ selected: null });
        dendrogram.zoomTo(root);
      } else {
        return;
      }
      event.preventDefault();
    },
  }, []);
  follow(["cut", "height", "step"], () => dendrogram.draw());
  follow(["selected", "hovered", "found"], () => dendrogram.drawMarks());
  return dendrogram;
}

function addCutLine(dendrogram) {
  const { chart, left, right, width } = dendrogram;
  const text = label((right + width) / 2 + 2, 0, "", "middle");
  let grabbed = null;
  const handle = svg("g", {
    class: "cut", tabindex: 0, role: "slider", "aria-label": "Cut line", "aria-orientation": "vertical",
    "aria-valuemin": report.cuts[0].k, "aria-valuemax": report.cuts.at(-1).k,
    pointerdown: (event) => {
      handle.setPointerCapture(event.pointerId);
      // The page may shift under the pointer as k changes, so measure against where it stood.
      grabbed = chart.getScreenCTM().inverse();
    },
    pointermove: (event) => {
      if (!handle.hasPointerCapture(event.pointerId)) return;
      const { y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(grabbed);
      const height = Math.min(dendrogram.y.invert(y), dendrogram.top);
      const cut = report.cuts.find(({ lowest }) => lowest <= height) ?? report.cuts.at(-1);
      change({ cut, step: null, height: clamp(height, cut.lowest, cut.highest ?? Infinity) });
    },
    keydown: (event) => {
      const move = { ArrowUp: -1, ArrowLeft: -1, ArrowDown: 1, ArrowRight: 1 }[event.key];
      if (!move) return;
      event.preventDefault();
      chooseK(report.cuts[report.cuts.indexOf(state.cut) + move]?.k);
    },
  },
  line(left, 0, right + 8, 0, { stroke: "transparent", "stroke-width": 10 }),
  line(left - 4, 0, right + 8, 0, { class: "dashed" }),
  svg("rect", { class: "grip", x: right + 6, y: -11, width: width - right - 8, height: 22, rx: 11 }),
  text);
  chart.append(handle);
  dendrogram.afterDraw = () => {
    const y = dendrogram.y(dendrogram.cutHeight);
    const outOfSight = y < 0;
    handle.setAttribute("transform", `translate(0,${Math.max(y, 12)})`);
    handle.setAttribute("aria-valuenow", state.cut.k);
    handle.setAttribute("aria-valuetext", counted(state.cut.k, "cluster"));
    for (const part of handle.querySelectorAll("line")) part.style.display = outOfSight ? "none" : "";
    text.textContent = `${outOfSight ? "↑" : "↕"} ${formatNumber(dendrogram.cutHeight, 3)}`;
    const zoomed = dendrogram.view[1] - dendrogram.view[0] < 1;
    enable("zoom-out", zoomed);
    enable("zoom-reset", zoomed);
  };
  dendrogram.afterDraw();
}

function setUpSearch(dendrogram) {
  const search = byId("search");
  const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  let names = null;
  let visited = -1;
  search.addEventListener("input", () => {
    names ??= rows.map((row) => folded(row.name));
    const query = folded(search.value.trim());
    const matches = query ? rows.filter((row) => names[row.index].includes(query)) : [];
    const isExact = (row) => names[row.index] === query;
    const found = matches.filter((row) => row.tip !== null).sort((a, b) => isExact(b) - isExact(a));
    const leftOut = matches.length - found.length;
    visited = -1;
    change({ found });
    byId("search-result").textContent = !query ? "" : present([
      `${formatNumber(found.length)} found${report.sampled ? " in the sample" : ""}`,
      leftOut > 0 && `${formatNumber(leftOut)} left out`,
    ]).join(", ") + (found.length ? ". Enter to visit" : "");
  });
  search.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || state.found.length === 0) return;
    visited = (visited + 1) % state.found.length;
    const row = state.found[visited];
    const half = 20 / tipCount;
    dendrogram.show(tree.positions[row.tip] - half, tree.positions[row.tip] + half);
    change({ selected: row.tip });
    byId("search-result").textContent = `${shortened(row.name, 20)}, cluster ${clusterOf(row)}`;
  });
}

function drawBranch() {
  const node = state.selected;
  byId("branch").hidden = node === null;
  if (node === null) return;
  const members = rowsOf(node);
  const listed = [...new Set([...state.found.filter((row) => holds(node, row.tip)), ...members])];
  listed.length = Math.min(listed.length, MOST_LISTED);
  const [name, ...facts] = present(describeNode(node));
  fill(byId("branch-title"), shortened(name, 80), html("small", null, ` ${facts.join(", ")}`));
  fill(byId("branch-rows"), nameList(listed));
  const inData = members.length === tree.sizes[node] ? "them all" : `a sample of ${formatNumber(members.length)}`;
  byId("branch-note").textContent = listed.length === tree.sizes[node] ? ""
    : `Listed are ${formatNumber(listed.length)} of ${counted(tree.sizes[node])}. The Data section has ${inData}.`;
}

function setUpHierarchy() {
  const dendrogram = linkedDendrogram(byId("dendrogram"), { width: 1080, height: 470, detailed: true });
  addCutLine(dendrogram);
  setUpSearch(dendrogram);
  byId("tree-frame").hidden = byId("hierarchy-keys").hidden = root === 0;
  byId("zoom-in").onclick = () => dendrogram.zoom(2);
  byId("zoom-out").onclick = () => dendrogram.zoom(0.5);
  byId("zoom-reset").onclick = () => dendrogram.zoomTo(root);
  byId("branch-zoom").onclick = () => dendrogram.zoomTo(state.selected);
  byId("branch-clear").onclick = () => {
    change({ selected: null });
    dendrogram.chart.focus({ preventScroll: true });
  };
  follow(["selected", "cut"], drawBranch);
  follow(["cut"], () => {
    byId("hierarchy-note").textContent = present([
      root === 0 && `One ${word} has nothing to join.`,
      tipCount < tree.sizes[root] && `Shown are the top ${formatNumber(tipCount - 1)} merges.`,
      dendrogram.closed.some((node) => tree.sizes[node] > 1) && "Wedges are counted branches.",
      state.cut.k > tipCount && "Grey branches hold several clusters.",
    ]).join(" ");
  });
}
