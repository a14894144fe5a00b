// Draws the view, and takes keys and clicks.

let drawnPanel = null;

function draw() {
  for (const panel of PANELS) {
    // A wide screen has room for the status beside the timeline.
    byId(panel).hidden = panel !== view.panel && !(panel === "status" && view.panel === "timeline");
    const tab = document.querySelector(`[data-panel=${panel}]`);
    if (panel === view.panel) tab.setAttribute("aria-current", "page");
    else tab.removeAttribute("aria-current");
  }
  document.querySelector("main").classList.toggle("beside", view.panel === "timeline");
  for (const details of document.querySelectorAll("details")) details.open = view.open.has(details.dataset.id);
  byId("bookkeeping").checked = view.showsBookkeeping;
  byId("unfold").textContent = areTurnsOpen() ? "Fold all" : "Unfold all";
  if (isList(view.panel)) drawList(view.panel);
  if (!byId("status").hidden) drawStatus();
  drawSearch();
  if (drawnPanel !== view.panel) scrollTo(0, 0);
  drawnPanel = view.panel;
}

function drawFrame() {
  const lead = (panel, ...parts) => byId(panel).querySelector(".lead p").append(...parts);
  document.title = byId("title").textContent = data.title;
  byId("facts").append(...data.facts.map((fact) => element("li", "", fact)));
  byId("file-count").textContent = files.length;
  byId("failure-count").textContent = failures.length;
  byId("scrubber").max = data.head;
  lead("timeline", count(turns.filter((turn) => turn.prompt_seq).length, "turn"));
  lead("files", data.files_line, element("small", "", data.files_caveat));
  lead("failures", failures.length ? count(failures.length, "failure") : "Nothing failed.");
}

function changeTimeline(change) {
  change();
  view.panel = "timeline";
  draw();
  scrollToCurrent();
}

function toggleBookkeeping() {
  view.showsBookkeeping = !view.showsBookkeeping;
  for (const id of view.open) if (rowNamed.get(id)?.kind === "bookkeeping") view.open.delete(id);
  countHits(search.text);
}

// The row opens with each digit, so that the last one needs no Enter.
function goToTyped() {
  const number = Number.parseInt(byId("goto").value, 10);
  if (!(number > 0)) return;
  const seq = Math.min(number, data.head);
  const row = view.panel === "files" ? files[Math.min(number, files.length) - 1] : rowOfEvent(seq);
  if (!row) return;
  revealInPassing(row);
  if (row.panel === "timeline") view.at = seq;
  draw();
  scrollToCurrent();
}

function leaveBox() {
  view.lent = [];
  focusCurrent();
}

function goToPrompt() {
  const row = view.current[view.panel];
  const turn = row?.kind === "turn" ? row : row?.seq && turnOf(row.seq);
  if (turn) visit(`row=${turn.id}`);
}

const inList = (act) => () => (isList(view.panel) ? act() : visit("view=timeline"));
const thenFocus = (act) => () => (act(), focusCurrent());
const KEYS = {
  o: () => visit("view=overview"),
  t: () => visit("view=timeline"),
  f: () => visit("view=files"),
  e: () => visit("view=failures"),
  s: () => (visit("view=status"), byId("scrubber").focus()),
  j: inList(() => moveBy(1)),
  k: inList(() => moveBy(-1)),
  g: inList(() => moveTo(rowsOf(view.panel)[0])),
  G: inList(() => moveTo(rowsOf(view.panel).at(-1))),
  p: goToPrompt,
  u: thenFocus(() => changeTimeline(toggleTurns)),
  b: thenFocus(() => changeTimeline(toggleBookkeeping)),
  n: thenFocus(() => stepHit(1)),
  N: thenFocus(() => stepHit(-1)),
  "/": () => (byId("search").focus(), byId("search").select()),
  "?": () => byId("keys").showModal(),
};
const ROW_KEYS = {
  Enter: (row) => setOpen(row, !isOpen(row)),
  " ": (row) => setOpen(row, !isOpen(row)),
  ArrowRight: (row) => setOpen(row, true),
  ArrowLeft: (row) => (isOpen(row) && canFold(row) ? setOpen(row, false) : moveTo(row.turn)),
  ArrowDown: (row) => (setCurrent(row), moveBy(1)),
  ArrowUp: (row) => (setCurrent(row), moveBy(-1)),
};

const rowAround = (node) => rowNamed.get(node.closest(".row")?.dataset.id);

function actionOf({ key, target, shiftKey }) {
  if (target === byId("search")) return { Enter: () => stepHit(shiftKey ? -1 : 1), Escape: leaveBox }[key];
  if (target === byId("goto") && (key === "Enter" || key === "Escape")) return leaveBox;
  if (target.matches(".head") && ROW_KEYS[key]) return () => ROW_KEYS[key](rowAround(target));
  return KEYS[key];
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || byId("keys").open) return;
  // The digit itself then lands in the box.
  if (/^\d$/.test(event.key) && event.target !== byId("search")) return byId("goto").focus();
  const action = actionOf(event);
  if (!action) return;
  event.preventDefault();
  action();
}

function onClick(event) {
  const place = event.target.closest("a")?.getAttribute("href");
  if (place?.startsWith("#") && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
    event.preventDefault();
    return visit(place.slice(1));
  }
  const row = !place && event.target.closest(".head") && rowAround(event.target);
  // A drag that selects text is no click.
  if (row && getSelection().isCollapsed) setOpen(row, !isOpen(row));
}

function listen() {
  const on = (id, type, act) => byId(id).addEventListener(type, act);
  on("search", "input", () => (countHits(byId("search").value), showHit(0)));
  on("next", "click", () => stepHit(1));
  on("previous", "click", () => stepHit(-1));
  on("goto", "input", goToTyped);
  on("goto", "blur", () => (byId("goto").value = ""));
  on("scrubber", "input", () => scrub(Number(byId("scrubber").value)));
  on("unfold", "click", () => changeTimeline(toggleTurns));
  on("bookkeeping", "change", () => changeTimeline(toggleBookkeeping));
  on("help", "click", KEYS["?"]);
  on("close-keys", "click", () => byId("keys").close());
  document.addEventListener("keydown", onKey);
  document.addEventListener("click", onClick);
  // Not on every move: browsers ration how often a page may change its address.
  for (const type of ["change", "click", "keyup"]) document.addEventListener(type, keepAddress);
  window.addEventListener("hashchange", followAddress);
}

drawFrame();
drawOverview();
["cost", "context"].forEach(setUpChart);
listen();
followAddress();
