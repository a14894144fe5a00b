// What is open, which row is current, and the lists drawn from that.

// Only this many rows of a list are in the document, however long the session is.
const WINDOW_ROWS = 300;
const view = {
  panel: "overview",
  at: data.head,
  open: new Set(),
  // Opened in passing, by a search or a half-typed number. The next such move closes them again.
  lent: [],
  showsBookkeeping: false,
  current: {},
};
const windowStarts = { timeline: 0, files: 0, failures: 0 };

const isList = (panel) => panel in windowStarts;
const isOpen = (row) => view.open.has(row.id);
const canFold = (row) => row.kind === "turn" || row.blocks.length > 0;

// Asking for one bookkeeping event by its number shows it.
function isShown(row) {
  if (view.showsBookkeeping || isOpen(row)) return true;
  if (row.kind === "turn") return Boolean(row.prompt_seq) || row.children.some(isShown);
  return row.kind !== "bookkeeping";
}

function rowsOf(panel) {
  if (panel !== "timeline") return panel === "files" ? files : failures;
  return turns.filter(isShown).flatMap((turn) => [turn, ...(isOpen(turn) ? turn.children.filter(isShown) : [])]);
}

// The row that stands for an event, without unfolding anything.
function nearestRow(seq) {
  const own = rowAt.get(seq);
  const turn = own?.kind === "turn" ? own : (own?.turn ?? turnOf(seq));
  if (!turn || !isShown(turn)) return turns.find(isShown);
  if (own === turn || !isOpen(turn)) return turn;
  if (own && isShown(own)) return own;
  return turn.children.findLast((row) => row.seq <= seq && isShown(row)) ?? turn;
}

function rowNode(row) {
  const label = row.label && element("span", row.isLabelRepeated ? "label" : "label searched", row.label);
  const words = element("div", "words", label, row.shown?.draw(), row.remark && element("small", "", row.remark));
  const head = element("div", "head", element("span", "number", String(row.number)), words, row.badges(), hitsBadge(row));
  const node = element("li", `row ${row.kind}${isOpen(row) ? " open" : ""}`, head);
  node.dataset.id = row.id;
  if (canFold(row)) {
    head.setAttribute("role", "button");
    head.setAttribute("aria-expanded", isOpen(row));
  }
  if (isOpen(row) && row.blocks.length) node.append(element("div", "body", row.blocks.flatMap((block) => block.draw())));
  markHits(row, node);
  return node;
}

function drawnRow(row) {
  const look = `${isOpen(row)} ${searchLook(row)}`;
  if (row.look !== look) Object.assign(row, { look, node: rowNode(row) });
  return row.node;
}

// Nodes that stay are not touched, so that they keep their focus and their place on the screen.
function setChildren(parent, nodes) {
  const wanted = new Set(nodes);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function drawList(panel) {
  const [section, rows] = [byId(panel), rowsOf(panel)];
  if (panel === "timeline" && view.current.timeline && !rows.includes(view.current.timeline)) {
    view.current.timeline = nearestRow(view.at);
  }
  const index = Math.max(rows.indexOf(view.current[panel]), 0);
  let first = windowStarts[panel];
  if (index < first || index >= first + WINDOW_ROWS) first = index - WINDOW_ROWS / 2;
  first = windowStarts[panel] = Math.max(0, Math.min(first, rows.length - WINDOW_ROWS));
  const drawn = rows.slice(first, first + WINDOW_ROWS);
  setChildren(section.querySelector(".rows"), drawn.map(drawnRow));
  for (const row of drawn) {
    row.node.classList.toggle("current", row === view.current[panel]);
    // A list is one stop of the Tab key.
    row.node.firstChild.tabIndex = row === rows[index] ? 0 : -1;
  }
  const end = first + drawn.length;
  for (const [name, left, nearest] of [["earlier", first, rows[first - 1]], ["later", rows.length - end, rows[end]]]) {
    const button = section.querySelector(`.${name}`);
    Object.assign(button, { hidden: left === 0, textContent: count(left, `${name} row`), onclick: () => moveTo(nearest) });
  }
}

function setCurrent(row) {
  view.panel = row.panel;
  view.current[row.panel] = row;
  view.at = row.seq ?? view.at;
}

// Opens a row and its turn. Returns the ids that this opened.
function reveal(row) {
  const opened = [row.turn, row].filter((each) => each && !isOpen(each)).map((each) => each.id);
  for (const id of opened) view.open.add(id);
  setCurrent(row);
  return opened;
}

function returnLent() {
  for (const id of view.lent.splice(0)) view.open.delete(id);
}

function revealInPassing(row) {
  returnLent();
  view.lent = reveal(row);
}

function focusCurrent() {
  const row = view.current[view.panel];
  (row?.node?.firstChild ?? byId(view.panel)).focus({ preventScroll: true });
}

// With the row go its output and its diffs, as far as they fit.
function scrollToCurrent() {
  const node = view.current[view.panel]?.node;
  node?.scrollIntoView({ block: "nearest" });
  node?.firstChild.scrollIntoView({ block: "nearest" });
}

function moveTo(row) {
  if (!row) return;
  setCurrent(row);
  draw();
  focusCurrent();
  row.node.firstChild.scrollIntoView({ block: "nearest" });
}

function moveBy(step) {
  const rows = rowsOf(view.panel);
  const index = rows.indexOf(view.current[view.panel]);
  moveTo(index < 0 ? rows[0] : rows[index + step]);
}

function setOpen(row, wantsOpen) {
  // What the reader has touched is no longer open in passing.
  view.lent = [];
  if (wantsOpen && canFold(row)) view.open.add(row.id);
  else if (canFold(row)) view.open.delete(row.id);
  moveTo(row);
}

const areTurnsOpen = () => turns.filter(isShown).every(isOpen);

function toggleTurns() {
  const wereOpen = areTurnsOpen();
  view.lent = [];
  for (const turn of turns.filter(isShown)) view.open[wereOpen ? "delete" : "add"](turn.id);
}
