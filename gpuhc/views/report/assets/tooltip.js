// The figures behind a mark, for a mouse, a finger and the keyboard alike.

function showTooltip(point, lines) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !lines;
  if (!lines) return;
  tooltip.textContent = present(lines).map((text) => shortened(text, 400)).join("\n");
  tooltip.style.left = "0";
  const x = clamp(point.clientX + 14, 4, document.documentElement.clientWidth - tooltip.offsetWidth - 4);
  // A finger covers what lies below it.
  const above = point.pointerType === "touch" || point.clientY + 18 + tooltip.offsetHeight > innerHeight;
  const y = above ? point.clientY - 24 - tooltip.offsetHeight : point.clientY + 16;
  Object.assign(tooltip.style, { left: `${x + scrollX}px`, top: `${Math.max(y, 4) + scrollY}px` });
}

const hideTooltip = () => showTooltip();
const isMouse = (event) => event.pointerType === "mouse";
const ARROW_STEPS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };

/**
 * Let the reader ask a chart about its marks. `markAt(event)` finds one by the pointer, and the
 * arrows walk through `marks()`. `show(mark, event)` gets null for none, and no event for a key.
 */
function explore(chart, { marks, markAt, show, choose }) {
  let current = null;
  const visit = (mark, event) => {
    current = mark;
    show(mark, event);
  };
  let pressed = null;
  return assemble(chart, {
    tabindex: 0,
    role: "application",
    pointermove: (event) => isMouse(event) && visit(markAt(event), event),
    pointerleave: (event) => isMouse(event) && visit(null),
    // Browsers move a tap's click to what they take for its target, so the press is what counts.
    pointerdown: (event) => { pressed = event; },
    click: (event) => {
      const mark = markAt(pressed ?? event);
      choose?.(mark);
      visit(mark, pressed ?? event);
    },
    focus: () => chart.matches(":focus-visible") && visit(current ?? marks()[0] ?? null),
    blur: () => visit(null),
    keydown: (event) => {
      const step = ARROW_STEPS[event.key];
      if (step) {
        const all = marks();
        visit(all[clamp(all.indexOf(current) + step, 0, all.length - 1)] ?? null);
      } else if (event.key === "Enter" && current !== null) {
        choose?.(current);
      } else {
        return;
      }
      event.preventDefault();
    },
  });
}

/** Give an element the lines that `exploreMarks` shows for it. */
function withFigures(element, ...lines) {
  element.classList.add("mark");
  element.figures = lines;
  return element;
}

/** `explore` for a chart whose marks are elements. */
function exploreMarks(chart, choose) {
  const marks = () => [...chart.querySelectorAll(".mark")];
  const markAt = (event) => nearest(marks(), isMouse(event) ? 8 : 24, (mark) => {
    const { left, right, top, bottom } = mark.getBoundingClientRect();
    return distanceToBox({ x: event.clientX, y: event.clientY }, [left, right], [top, bottom]);
  });
  const show = (mark, event) => {
    for (const other of marks()) other.classList.toggle("visited", other === mark);
    const box = mark?.getBoundingClientRect();
    showTooltip(event ?? (box && { clientX: (box.left + box.right) / 2, clientY: box.bottom - 8 }), mark?.figures);
  };
  return explore(chart, { marks, markAt, show, choose });
}

function setUpTooltip() {
  addEventListener("pointerdown", hideTooltip);
  addEventListener("keydown", (event) => event.key === "Escape" && hideTooltip());
  follow(["cut", "width"], hideTooltip);
}
