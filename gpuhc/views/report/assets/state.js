// The few things that the reader can change, and who is told.

const state = {
  cut: ownCut,
  // Where the reader has dragged the cut line, or null for the cut's own height.
  height: null,
  // The names that the author or the reader gave, by a cluster's identity.
  titles: Object.fromEntries(report.givenTitles.map(([code, title]) => [ownCut.level.identity(code), title])),
  // Some rows: see selection.js.
  selected: null,
  // A node.
  hovered: null,
  // The rows that match the search, best first.
  found: [],
  // While stepping through the merges, how many have happened.
  step: null,
  // Charts are drawn for this width, so that their text keeps its size.
  width: 0,
  printing: false,
};
const listeners = [];

/** Call `draw` now, and whenever one of the named parts of the state changes. */
function follow(keys, draw) {
  listeners.push({ keys, draw });
  draw();
}

function sectionInSight() {
  return [...document.querySelectorAll("section")].findLast((section) => (
    !section.hidden && section.getBoundingClientRect().top < innerHeight / 2
  ));
}

/** What the reader is looking at, which must stay put when the sections above it grow. */
function anchor(changes) {
  if ((changes.height ?? null) !== null) return byId("dendrogram");
  return scrollY < 100 ? null : sectionInSight();
}

function change(changes) {
  const changed = Object.keys(changes).filter((key) => state[key] !== changes[key]);
  const held = changed.includes("cut") || changed.includes("selected") ? anchor(changes) : null;
  const before = held?.getBoundingClientRect().top;
  Object.assign(state, changes);
  for (const { keys, draw } of listeners) {
    if (keys.some((key) => changed.includes(key))) draw();
  }
  if (held) scrollBy(0, held.getBoundingClientRect().top - before);
}

const cutWith = (k) => stops.find((cut) => cut.k === k);

function chooseCut(cut) {
  if (cut) change({ cut, height: null, step: null });
}

/** Keep k and the reader's names over a reload of this tab. */
function setUpMemory() {
  const key = `gpuhc-${report.id}`;
  try {
    const saved = JSON.parse(sessionStorage.getItem(key));
    if (saved) Object.assign(state, { cut: cuts[saved.place], titles: saved.titles });
    follow(["cut", "titles"], () => sessionStorage.setItem(key, JSON.stringify({ place: cuts.indexOf(state.cut), titles: state.titles })));
  } catch {
    // A preview in a sandbox has no storage, and does without.
    listeners.length = 0;
  }
}

function setUpWidth() {
  const measure = () => change({ width: document.querySelector("main").clientWidth });
  const print = (printing) => {
    document.documentElement.classList.toggle("paper", printing);
    change({ printing });
    measure();
  };
  measure();
  addEventListener("resize", measure);
  addEventListener("beforeprint", () => print(true));
  addEventListener("afterprint", () => print(false));
}
