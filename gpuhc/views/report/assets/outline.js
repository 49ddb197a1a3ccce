// The Outline section: titled topics that open level by level, down to their rows.

const FIRST_TOPICS = 30;
const FIRST_ROWS = 8;
const MOST_OPENED = 3;

// By a topic's path: whether it is open, and how many of its topics and rows are listed.
const unfolded = new Map();
let topTopic = null;

/** Some rows, and the finer levels that may split them. */
class Topic {
  constructor(path, members, finer, level = null, code = null) {
    Object.assign(this, { path, members, finer, level, code });
  }

  get isCluster() {
    return this.level === state.cut.level;
  }

  /** Its topics, largest first, and the rows that are in none of them, the typical one first. */
  get contents() {
    if (this.split) return this.split;
    const topics = [];
    let rest = this.members;
    this.finer.forEach((level, i) => {
      const loose = [];
      for (const [code, members] of groupBy(rest, (row) => level.codeOf(row))) {
        const isPart = code && members.length > 1 && members.length < this.members.length && members.length === level.members.get(code).length;
        const isOneCluster = this.finer.includes(state.cut.level, i + 1) && members.every((row) => clusterOf(row) === clusterOf(members[0]));
        const path = `${this.path}/${code ? level.identity(code) : "none"}`;
        if ((isPart && !isOneCluster) || level === state.cut.level) topics.push(new Topic(path, members, this.finer.slice(i + 1), level, code));
        else loose.push(members);
      }
      rest = loose.flat();
    });
    const medoid = this.level?.medoid(this.code);
    const typical = rest.filter((row) => row === medoid);
    topics.sort((a, b) => !a.code - !b.code || b.size - a.size || a.code - b.code);
    this.split = { topics, rows: [...typical, ...rest.filter((row) => row !== medoid)] };
    return this.split;
  }

  /** Null where only a sample of its rows can be counted. */
  get size() {
    if (this.level === null || this.members.length === this.level.members.get(this.code).length) return this.level?.size(this.code) ?? leafCount;
    return isSample ? null : this.members.length;
  }

  get listed() {
    if (!unfolded.has(this.path)) {
      // A handful of huge clusters says little until they are opened.
      const open = tipCount < leafCount && state.cut.k <= MOST_OPENED && this.code > 0 && this.isCluster && this.contents.topics.length > 0;
      unfolded.set(this.path, { open, topics: FIRST_TOPICS, rows: open ? 0 : FIRST_ROWS });
    }
    return unfolded.get(this.path);
  }

  get selection() {
    const { level, code, members } = this;
    return code ? groupSelection(level, code) : selection(`group-${this.path}`, this.size ?? members.length, members, { level, code });
  }
}

function topicItem(topic, largest) {
  const { level, code, size, listed, path, isCluster, members } = topic;
  const isSelected = state.selected?.key === (code ? groupKey(level, code) : `group-${path}`);
  const toggle = () => {
    listed.open = !listed.open;
    change({ selected: listed.open ? topic.selection : null });
    drawOutline();
  };
  const [title, medoid] = [titleOf(level, code), level.medoid(code)];
  const cluster = clusterOf(members[0]);
  const color = members.every((row) => clusterOf(row) === cluster) ? colorOf(cluster) : undefined;
  return html("li", null,
    html("div", { class: "topic", "aria-current": isSelected ? "true" : null },
      html("button", { "aria-expanded": listed.open, "data-key": `topic-${path}`, click: toggle },
        isCluster && code > 0 && chip(code),
        html("span", { class: "about" },
          html("strong", { class: "title" }, title),
          medoid && !title.startsWith(medoid.name) && !state.cut.titlesAreTraits && html("small", { class: "clips" }, shortened(medoid.name, 200))),
        size !== null && html("span", { class: "size" }, formatNumber(size), meter(size / largest, color)))),
    isSelected && selectionLinks(isCluster && code > 0 && renameButton(code)),
    listed.open && topicList(topic));
}

function selectionLinks(more) {
  const link = (text, click) => html("button", { class: "link", click }, text);
  return html("p", { class: "links screen" },
    hasDendrogram && link("Show in the tree", () => { byId("branch-zoom").click(); byId("hierarchy").scrollIntoView(); }),
    link("On the map", () => byId("map").scrollIntoView()),
    link("In Data", () => byId("branch-data").click()),
    more);
}

function rowItem(row, topic) {
  const isSelected = state.selected?.row === row;
  return html("li", null,
    html("div", { class: "topic row", "aria-current": isSelected ? "true" : null },
      html("button", { "data-key": `row-${row.index}`, click: () => toggleSelection(rowSelection(row)) },
        html("span", { class: "about" }, report.isNamed ? row.name : `Row ${row.name}`, row === topic.level?.medoid(topic.code) && html("small", { class: "tag" }, "typical")))),
    isSelected && selectionLinks());
}

function topicList(topic) {
  const { contents: { topics, rows: loose }, listed, members, size } = topic;
  // What is selected is listed even if it comes later than the others.
  const { row } = state.selected ?? {};
  const shownTopics = topics.filter((part, i) => i < listed.topics || unfolded.get(part.path)?.open);
  const shownRows = loose.filter((member, i) => i < listed.rows || member === row);
  const more = (kind, noun, rest) => rest > 0 && html("li", { class: "more" }, html("button", {
    class: "link", "data-key": `more-${kind}-${topic.path}`, click: () => { listed[kind] = 4 * listed[kind] || FIRST_ROWS; drawOutline(); },
  }, counted(rest, `more ${noun}`)));
  return html("ul", null,
    shownTopics.map((part) => topicItem(part, topics[0].size)),
    more("topics", topics.at(-1)?.isCluster ? "cluster" : "topic", topics.length - shownTopics.length),
    shownRows.map((member) => rowItem(member, topic)),
    more("rows", word, loose.length - shownRows.length),
    topics.length === 0 && members.length < size && html("li", { class: "more note" }, `This page holds ${formatNumber(members.length)} of these ${counted(size)}.`));
}

function drawOutline() {
  if (topTopic?.finer !== state.cut.outline) topTopic = new Topic("", clusteredRows, state.cut.outline);
  fill(byId("topics"), topicList(topTopic));
}

/** Open every topic on the way down to a row. */
function revealInOutline(row) {
  for (let topic = topTopic; topic; topic = topic.contents.topics.find(({ members }) => members.includes(row))) topic.listed.open = true;
  drawOutline();
  byId("topics").querySelector(`[data-key="row-${row.index}"]`).scrollIntoView({ block: "center" });
}

function setUpOutline() {
  follow(["cut", "selected", "titles"], drawOutline);
  if (!byId("outline-scatter")) return;
  linkedDendrogram(byId("outline-dendrogram"), () => 190);
  linkedScatter(byId("outline-scatter"), false);
}
