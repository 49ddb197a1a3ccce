// The handle that drags the cut. It is HTML, since browsers ignore touch-action inside an SVG.

function addCutLine(dendrogram) {
  const handle = byId("cut");
  const lined = stops.filter((cut) => cut.lowest !== null);
  let grabbed = null;
  assemble(handle, {
    "aria-valuemin": stops[0].k,
    "aria-valuemax": stops.at(-1).k,
    pointerdown: (event) => {
      handle.setPointerCapture(event.pointerId);
      // A line that zooming has put out of sight moves on the scale of the whole tree.
      const { layout } = dendrogram;
      const { top, floor, ground } = cutHeight() > layout.top ? new Layout([0, 1], layout.width, layout.height, true) : layout;
      grabbed = { y: event.clientY, height: cutHeight(), top, perPixel: (top - floor) / (ground - 14) };
    },
    pointermove: (event) => {
      if (!handle.hasPointerCapture(event.pointerId) || event.clientY === grabbed.y) return;
      const height = Math.min(grabbed.height + (grabbed.y - event.clientY) * grabbed.perPixel, grabbed.top);
      const cut = lined.find(({ lowest }) => lowest <= height) ?? lined.at(-1) ?? state.cut;
      change({ cut, step: null, height: clamp(height, cut.lowest, cut.highest ?? tree.top * 1.02) });
    },
    keydown: (event) => {
      if (!(event.key in ARROW_STEPS)) return;
      event.preventDefault();
      const { k } = state.cut;
      chooseCut(ARROW_STEPS[event.key] > 0 ? lined.find((cut) => cut.k > k) : lined.findLast((cut) => cut.k < k));
    },
  });
  return () => {
    handle.hidden = cutHeight() === null;
    if (handle.hidden) return;
    const { y, top, left } = dendrogram.layout;
    const outOfSight = cutHeight() > top;
    Object.assign(handle.style, { top: `${Math.max(y(cutHeight()), 14)}px`, left: outOfSight ? "auto" : `${left}px` });
    assemble(handle, { "aria-valuenow": state.cut.k, "aria-valuetext": counted(state.cut.k, "cluster") });
    handle.firstElementChild.textContent = `${outOfSight ? "↑" : "↕"} ${formatNumber(cutHeight(), 3, { compact: true })}`;
  };
}
