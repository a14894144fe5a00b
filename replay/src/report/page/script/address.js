// The address holds the view, as in #view=timeline&at=12&row=11&open=t4,11&find=parser&hit=2.

const PANELS = ["overview", "timeline", "files", "failures", "status"];

function address() {
  const row = view.current[view.panel];
  const fields = [
    `view=${view.panel}`,
    view.at < data.head && `at=${view.at}`,
    row && `row=${row.id}`,
    `open=${[...view.open].map(encodeURIComponent)}`,
    view.showsBookkeeping && "all=1",
    search.text && `find=${encodeURIComponent(search.text)}`,
    search.row && `hit=${search.index + 1}`,
  ];
  return `#${fields.filter(Boolean).join("&")}`;
}

const keepAddress = () => history.replaceState(null, "", address());

function eventIn(fields) {
  const seq = Number.parseInt(fields.get("at"), 10);
  return seq ? Math.max(1, Math.min(seq, data.head)) : null;
}

// An event that was left out of the export has no row, and the one before it stands in.
const rowOfEvent = (seq) => rowAt.get(seq) ?? rowAt.get(data.entries[Math.max(indexAt(data.entries, seq), 0)]?.seq);

// Goes to a panel, a row or an event. Whatever is open stays so.
function goTo(fields) {
  const seq = eventIn(fields);
  const row = rowNamed.get(fields.get("row")) ?? (seq && rowOfEvent(seq));
  view.lent = [];
  if (row) reveal(row);
  if (seq) view.at = seq;
  if (PANELS.includes(fields.get("view"))) view.panel = fields.get("view");
}

// As a link does, so that the browser's Back undoes it.
function visit(place) {
  keepAddress();
  goTo(new URLSearchParams(place));
  history.pushState(null, "", address());
  draw();
  focusCurrent();
  scrollToCurrent();
}

function followAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const open = new Set(fields.get("open")?.split(",").filter(Boolean));
  Object.assign(view, { panel: "overview", at: data.head, open, lent: [], current: {}, showsBookkeeping: fields.has("all") });
  byId("search").value = fields.get("find") ?? "";
  countHits(byId("search").value);
  if (fields.has("hit")) chooseHit((Number.parseInt(fields.get("hit"), 10) || 1) - 1);
  if (fields.has("open")) restore(fields);
  else begin(fields);
  draw();
  const isOnHit = search.row === view.current[view.panel] && scrollToHit();
  if (!isOnHit) scrollToCurrent();
}

// From an address that the page wrote, which says all that is open.
function restore(fields) {
  const row = rowNamed.get(fields.get("row"));
  view.at = eventIn(fields) ?? data.head;
  if (fields.has("at")) view.current.timeline = nearestRow(view.at);
  if (row) view.current[row.panel] = row;
  if (PANELS.includes(fields.get("view"))) view.panel = fields.get("view");
}

// From no address, or a short one such as #at=12 or #find=parser.
function begin(fields) {
  const shown = turns.filter(isShown);
  if (shown.length === 1) view.open.add(shown[0].id);
  goTo(fields);
  if (view.current[view.panel]) return;
  if (!search.row) chooseHit(0);
  if (search.row) revealInPassing(search.row);
}
