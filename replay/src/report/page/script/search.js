// Search goes over the data, since most rows are not in the document. It covers the timeline, and then the files.

// Of one row. The current hit is always marked.
const MAX_MARKS = 500;
const search = { text: "", pattern: null, hits: new Map(), total: 0, index: -1, row: null, nth: -1, round: 0 };

function textsOf(row) {
  const blocks = row.shown ? [row.shown] : row.blocks;
  row.texts ??= [row.isLabelRepeated ? "" : row.label, ...blocks.flatMap((block) => block.texts())];
  return row.texts;
}

function countHits(text) {
  const literal = text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  const pattern = text ? new RegExp(literal, "gi") : null;
  Object.assign(search, { text, pattern, hits: new Map(), total: 0, index: -1, row: null, round: search.round + 1 });
  if (!pattern) return;
  const isSearched = (row) => view.showsBookkeeping || row.kind !== "bookkeeping";
  const timeline = turns.filter(isShown).flatMap((turn) => [turn, ...turn.children.filter(isSearched)]);
  for (const row of timeline.concat(files)) {
    let hits = 0;
    for (const each of textsOf(row)) while (pattern.test(each)) hits += 1;
    if (hits) search.hits.set(row, hits);
    search.total += hits;
  }
}

// Past either end it wraps.
function chooseHit(index) {
  if (!search.total) return;
  search.index = ((index % search.total) + search.total) % search.total;
  let nth = search.index;
  for (const [row, hits] of search.hits) {
    if (nth < hits) return void Object.assign(search, { row, nth });
    nth -= hits;
  }
}

function showHit(index) {
  chooseHit(index);
  if (search.row) revealInPassing(search.row);
  else returnLent();
  draw();
  scrollToHit();
}

const stepHit = (step) => showHit(search.index < 0 && step < 0 ? -1 : search.index + step);

function scrollToHit() {
  const mark = byId(view.panel).querySelector("mark.now");
  mark?.scrollIntoView({ block: "center" });
  return Boolean(mark);
}

// A row is drawn again when this changes.
const searchLook = (row) => (hitsIn(row) ? `${search.round} ${row === search.row ? search.nth : ""}` : "");
const hitsIn = (row) => [row, ...(row.children ?? [])].reduce((sum, each) => sum + (search.hits.get(each) ?? 0), 0);

function hitsBadge(row) {
  if (isOpen(row) || !canFold(row)) return null;
  const hits = hitsIn(row);
  return hits > 0 && badge("hits", count(hits, "hit"));
}

function markHits(row, node) {
  if (!search.hits.has(row)) return;
  let nth = 0;
  for (const searched of node.querySelectorAll(".searched")) {
    const ranges = [];
    for (const match of searched.textContent.matchAll(search.pattern)) {
      const isNow = row === search.row && nth === search.nth;
      if (isNow || nth < MAX_MARKS) ranges.push({ start: match.index, end: match.index + match[0].length, isNow });
      nth += 1;
    }
    markRanges(searched, ranges);
  }
}

// A hit may run over several text nodes, as across colours or emphasis, and then has a mark in each.
function markRanges(root, ranges) {
  const [walker, nodes] = [document.createTreeWalker(root, NodeFilter.SHOW_TEXT), []];
  while (ranges.length && walker.nextNode()) nodes.push(walker.currentNode);
  let [offset, next] = [0, 0];
  for (const node of nodes) {
    const [text, pieces] = [node.data, []];
    let done = 0;
    while (next < ranges.length && ranges[next].start < offset + text.length) {
      const { start, end, isNow } = ranges[next];
      const [from, to] = [Math.max(start - offset, 0), Math.min(end - offset, text.length)];
      pieces.push(text.slice(done, from), element("mark", isNow ? "now" : "", text.slice(from, to)));
      done = to;
      if (end > offset + text.length) break;
      next += 1;
    }
    if (pieces.length) node.replaceWith(...pieces, text.slice(done));
    offset += text.length;
  }
}

function drawSearch() {
  const total = search.total.toLocaleString("en");
  const place = search.index < 0 ? count(search.total, "hit") : `${search.index + 1} of ${total}`;
  byId("matches").textContent = search.text && (search.total ? place : "no hits");
  for (const id of ["previous", "next"]) byId(id).hidden = search.total === 0;
}
