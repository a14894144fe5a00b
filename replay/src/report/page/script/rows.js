// The rows of the three lists. A row has a head, which always shows, and blocks, which show while it is open.

const LONG_PROMPT_CHARS = 600;
const entryAt = new Map(data.entries.map((entry) => [entry.seq, entry]));
// The row of the timeline that shows each event.
const rowAt = new Map();
const rowNamed = new Map();

function addRow(row) {
  const whole = { blocks: [], badges: () => [], ...row };
  rowNamed.set(whole.id, whole);
  return whole;
}

// The index of the last item at or before `seq`, or -1.
function indexAt(items, seq, field = "seq") {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (items[middle][field] <= seq) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

const hasText = (entry) => Boolean(entry.text || entry.prose || entry.cut);
const unsearched = (draw) => ({ texts: () => [], draw: () => [draw()] });
const badge = (tone, text) => element("span", `badge ${tone}`, text);

function promptBlock(prompt) {
  const block = textBlock(prompt, "div", "said");
  const draw = () => {
    const [text, cut] = block.draw();
    if (prompt.text.length > LONG_PROMPT_CHARS) text.tabIndex = 0;
    return [text, cut];
  };
  return { ...block, draw };
}

function turnRow(turn) {
  const prompt = entryAt.get(turn.prompt_seq);
  const isLong = Boolean(prompt?.text) && prompt.text !== turn.title;
  const seq = turn.prompt_seq ?? turn.first_seq;
  const row = addRow({
    ...turn,
    id: `t${turn.first_seq}`,
    panel: "timeline",
    kind: "turn",
    seq,
    number: seq,
    label: turn.title,
    // The title repeats the start of a long prompt, and a hit counts once.
    isLabelRepeated: isLong,
    remark: turn.tally,
    blocks: isLong ? [promptBlock(prompt)] : [],
    children: [],
  });
  if (prompt) rowAt.set(prompt.seq, row);
  return row;
}

const turns = data.turns.map(turnRow);
const turnOf = (seq) => turns[Math.max(indexAt(turns, seq, "first_seq"), 0)];

function originNode(entry, isInTimeline) {
  const { prompt_seq, title } = turnOf(entry.seq);
  const where = isInTimeline ? `${entry.time} UTC` : link(`at=${entry.seq}`, "Show in the timeline");
  return element("p", "origin", where, prompt_seq && [" \u00b7 Prompt: ", link(`at=${prompt_seq}`, title)]);
}

function fileHeading(diff) {
  return (label) => (fileAt.has(diff.path) ? link(`row=${fileAt.get(diff.path).id}`, label) : label);
}

// Shows a call with its result and its changes, or else one event.
function eventRow(entry, parts, place) {
  const entries = [entry, ...parts];
  const diffs = entries.flatMap((each) => each.diffs ?? []);
  const isCall = entry.outcome !== undefined;
  const isInTimeline = place.panel === "timeline";
  const row = { seq: entry.seq, number: entry.seq, kind: isCall ? "call" : entry.role, label: entry.label, ...place };
  if (entry.role === "answer" && entry.prose) return addRow({ ...row, label: "", shown: textBlock(entry) });
  const blocks = entries.filter(hasText).map((each) => textBlock(each));
  blocks.push(...diffs.map((diff) => diffBlock(diff, fileHeading(diff))));
  if (isCall || blocks.length || !isInTimeline) blocks.unshift(unsearched(() => originNode(entry, isInTimeline)));
  const sum = (field) => diffs.reduce((total, diff) => total + diff[field], 0);
  const tone = entries.some((each) => each.role === "failure") ? "failed" : "unknown";
  const outcome = () => isCall && entry.outcome !== "ok" && badge(tone, entry.outcome);
  return addRow({ ...row, blocks, badges: () => [countsNode({ added: sum("added"), removed: sum("removed") }), outcome()] });
}

function touchesNode(touches) {
  const item = ({ seq, call_seq, is_uncertain }) => {
    const source = entryAt.get(call_seq) ?? entryAt.get(seq);
    const words = link(`at=${source?.seq ?? seq}`, source?.label ?? "a private command");
    return element("li", "", `${is_uncertain ? "Perhaps event" : "Event"} ${source?.seq ?? seq}: `, words);
  };
  return element("ul", "touches", touches.length ? touches.map(item) : element("li", "", "No event records this change."));
}

function fileRow(file, index) {
  const blocks = [unsearched(() => touchesNode(file.touches))];
  if (file.diff) blocks.push(diffBlock(file.diff));
  // The counts of lines have a badge of their own.
  const kind = file.label.slice(file.path.length).replace(/ \(\+\d+ -\d+\)|, \+\d+( -\d+)?(?=\))/, "");
  const remark = count(file.touches.length, "change") + kind;
  const place = { id: `f${index + 1}`, panel: "files", kind: "file", number: index + 1 };
  return addRow({ ...place, file, label: file.path, remark, blocks, badges: () => [countsNode(file)] });
}

const files = data.files.map(fileRow);
const fileAt = new Map(files.toReversed().map((row) => [row.file.path, row]));

// For each call, the entries of its result and its changes.
const partsOf = new Map();
const isPart = (entry) => entry.call_seq !== undefined && entryAt.has(entry.call_seq);
for (const part of data.entries.filter(isPart)) partsOf.set(part.call_seq, [...(partsOf.get(part.call_seq) ?? []), part]);

for (const entry of data.entries.filter((each) => !isPart(each) && !rowAt.has(each.seq))) {
  const [turn, parts] = [turnOf(entry.seq), partsOf.get(entry.seq) ?? []];
  const row = eventRow(entry, parts, { id: String(entry.seq), panel: "timeline", turn });
  for (const each of [entry, ...parts]) rowAt.set(each.seq, row);
  turn.children.push(row);
}

data.notes.forEach((note, index) => {
  const [{ seq }, shown] = [note, textBlock(note, "div", "said")];
  const turn = rowAt.get(seq)?.kind === "turn" ? rowAt.get(seq) : turnOf(seq);
  const row = addRow({ id: `n${index + 1}`, panel: "timeline", kind: "note", turn, seq, number: seq, label: "Note", shown });
  turn.children.splice(indexAt(turn.children, seq) + 1, 0, row);
});

const failures = data.failures.map((seq) => {
  const failed = entryAt.get(seq);
  const entry = isPart(failed) ? entryAt.get(failed.call_seq) : failed;
  const remark = entry === failed ? "" : failed.text?.match(/\S.{0,200}/)?.[0];
  return eventRow(entry, partsOf.get(entry.seq) ?? [], { id: `e${seq}`, panel: "failures", remark });
});
