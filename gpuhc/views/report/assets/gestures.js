// What a mouse, fingers and the keyboard do on any dendrogram.

// A press that moves less than this many pixels is a click.
const SLOP = 4;

function nodeWords(node) {
  const { nodeClusters, level } = state.cut;
  const isLeaf = tree.sizes[node] === 1;
  const place = nodeClusters[node] || isLeaf ? placeWords(nodeClusters[node]) : level.leftOut ? "not in one cluster" : placeWords(null);
  const topic = !isLeaf && branchTitle(node);
  return [nameOf(node) ?? counted(tree.sizes[node]), topic && `${topic.isWhole ? "" : "largest topic: "}${topic.title}`, heightWords(node), place];
}

/** Where an arrow key leads from the selected node. */
function neighbourOf(node, key) {
  if (node === undefined) return root;
  if (key === "ArrowUp") return parents[node] ?? node;
  if (key === "ArrowDown") return node < tipCount ? node : childrenOf(node)[0];
  const side = key === "ArrowLeft" ? 0 : 1;
  let above = node;
  while (above !== root && childrenOf(parents[above])[side] === above) above = parents[above];
  return above === root ? node : childrenOf(parents[above])[side];
}

/** One pointer pans, and two pinch. Returns whether the latest press has moved. */
function addPanning(dendrogram, frame) {
  // By pointer: where it is, and the place along the tree that it holds.
  const held = new Map();
  let pressed = null;
  let moved = false;
  const xOf = (event) => pointerAt(dendrogram.chart, event).x;
  const release = (event) => held.delete(event.pointerId);
  assemble(frame, {
    pointerdown: (event) => {
      if (event.isPrimary) held.clear();
      [pressed, moved] = [event, false];
      if (!event.target.closest(".cut")) held.set(event.pointerId, { x: xOf(event), place: dendrogram.layout.x.invert(xOf(event)) });
    },
    pointermove: (event) => {
      if (!event.buttons || !pressed) return;
      moved ||= Math.hypot(event.clientX - pressed.clientX, event.clientY - pressed.clientY) > SLOP;
      if (!moved || !held.has(event.pointerId)) return;
      frame.setPointerCapture(event.pointerId);
      held.get(event.pointerId).x = xOf(event);
      const [first, second] = held.values();
      const { left, right, view } = dendrogram.layout;
      const pinched = second && Math.abs((second.place - first.place) / (second.x - first.x));
      const perPixel = clamp(pinched ? pinched * (right - left) : view[1] - view[0], NARROWEST_VIEW, 1) / (right - left);
      dendrogram.show(first.place + (left - first.x) * perPixel, first.place + (right - first.x) * perPixel);
    },
    pointerup: release,
    pointercancel: release,
    // A plain wheel keeps scrolling the page. A pinch on a touchpad arrives as a wheel with Ctrl.
    wheel: (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      dendrogram.zoom(Math.exp(-clamp(event.deltaY, -40, 40) / 100), dendrogram.layout.x.invert(xOf(event)));
    },
  });
  return () => (moved ? null : pressed);
}

function addKeys(dendrogram) {
  dendrogram.chart.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in ARROW_STEPS) {
      change({ selected: branchSelection(neighbourOf(state.selected?.node, event.key)) });
      const { node } = state.selected;
      dendrogram.reveal(node);
      const { chart, layout } = dendrogram;
      showTooltip(onScreen(chart, layout.position(node), layout.level(node)), nodeWords(node));
    } else if (["+", "=", "-"].includes(event.key)) {
      dendrogram.zoom(event.key === "-" ? 0.5 : 2, tree.positions[state.selected?.node]);
    } else if (event.key === "Escape") {
      change({ selected: null });
      dendrogram.zoomTo(root);
    } else {
      return;
    }
    event.preventDefault();
  });
  dendrogram.chart.addEventListener("blur", hideTooltip);
}

function linkedDendrogram(chart, heightAt, detailed = false) {
  const dendrogram = new Dendrogram(chart, heightAt, detailed);
  // The frame also holds the cut line, through which a click reaches the branches.
  const frame = chart.parentElement;
  frame.hidden = !hasDendrogram;
  const stillPress = addPanning(dendrogram, frame);
  const under = (event) => {
    if (event.target.closest(".grip")) return { node: null, code: null };
    const point = pointerAt(chart, event);
    const code = dendrogram.clusterAt(point);
    const node = code ? null : dendrogram.layout.nodeAt(point, isMouse(event) ? 12 : 22);
    return { node, code, words: code ? [clusterName(code), counted(state.cut.level.size(code))] : node !== null && nodeWords(node) };
  };
  assemble(frame, {
    pointermove: (event) => {
      if (!isMouse(event)) return;
      const { node = null, words } = event.buttons ? {} : under(event);
      change({ hovered: node });
      chart.classList.toggle("pointing", Boolean(words));
      showTooltip(event, words);
    },
    pointerleave: (event) => {
      change({ hovered: null });
      if (isMouse(event)) hideTooltip();
    },
    click: () => {
      const press = stillPress();
      if (!press || press.target.closest(".grip")) return;
      const { node, code, words } = under(press);
      change({ selected: code ? groupSelection(state.cut.level, code) : branchSelection(node) });
      showTooltip(press, words);
    },
    dblclick: () => dendrogram.zoomTo(state.selected?.node ?? root),
  });
  addKeys(dendrogram);
  return dendrogram;
}
