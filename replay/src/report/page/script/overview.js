// What was asked, what changed, and whether it was checked.

const LISTED = { prompts: 5, files: 8, checks: 4 };
const MAX_QUOTE_CHARS = 400;

const items = (rows, build) => element("ul", "items", rows.map((row) => element("li", "", build(row))));
const quiet = (text) => element("p", "quiet", text);
const quote = (place, text) => link(place, element("span", "clamped", text.slice(0, MAX_QUOTE_CHARS)));

// The address keeps whether it is open, under its id.
function fold(id, label, ...children) {
  const node = element("details", "", element("summary", "", label), ...children);
  node.dataset.id = id;
  // Its own "toggle" event comes too late: the next key may have drawn the view by then.
  node.firstChild.addEventListener("click", () => view.open[node.open ? "delete" : "add"](id));
  return node;
}

function verdictNode() {
  const { standing, text, detail, seq } = data.verdict;
  const words = element("div", "", element("strong", "", seq ? link(`at=${seq}`, text) : text), detail);
  return Object.assign(element("div", standing, words), { id: "verdict" });
}

function askedCard() {
  const asked = turns.filter((turn) => turn.prompt_seq);
  if (!asked.length) return card("Asked", "", quiet("No prompt."));
  const item = (turn) => [quote(`at=${turn.seq}`, entryAt.get(turn.seq)?.text ?? turn.title), element("small", "", turn.tally)];
  const rest = asked.length > LISTED.prompts && link("view=timeline", `All ${count(asked.length, "prompt")}`);
  return card("Asked", "", items(asked.slice(0, LISTED.prompts), item), rest);
}

function changedCard() {
  const item = ({ id, file }) => element("div", "pair", link(`row=${id}`, element("code", "", file.path)), countsNode(file));
  const own = files.filter((row) => row.file.is_own);
  const rest = files.length > Math.min(own.length, LISTED.files) && link("view=files", `All ${count(files.length, "file")}`);
  return card("Changed", "", quiet(data.files_line), items(own.slice(0, LISTED.files), item), rest);
}

function checksCard() {
  const item = ({ seq, command, standing, words }) => [
    element("div", "pair", link(`at=${seq}`, element("code", "clamped", command)), badge(standing, standing)),
    element("small", "", words),
  ];
  const checks = data.checks.toReversed();
  const earlier = checks.slice(LISTED.checks);
  const rest = earlier.length > 0 && fold("checks", count(earlier.length, "earlier check"), items(earlier, item));
  return checks.length > 0 && card("Checks", "", items(checks.slice(0, LISTED.checks), item), rest);
}

function stageCards() {
  return Object.entries(STAGES).map(([name, title]) => {
    const stage = data[name].at(-1);
    if (!stage) return null;
    return card(title, stage.standing, stage.prose ? fold(name, "Read it", stageText(stage)) : stageText(stage));
  });
}

function totalsCard() {
  const totals = [
    ["Failures", failures.length ? link("view=failures", count(failures.length, "failure")) : "none"],
    ["Cost", data.cost_line],
    ["Tokens", data.tokens_line],
    ["Context", data.context.at(-1)?.label ?? "unknown"],
  ];
  const pairs = totals.flatMap(([name, value]) => [element("dt", "", name), element("dd", "", value)]);
  return card("In all", "", element("dl", "totals", pairs));
}

function drawOverview() {
  const answer = entryAt.get(data.answer_seq);
  const notes = data.notes.map((note, index) => quote(`row=n${index + 1}`, note.text));
  const told = [
    askedCard(),
    changedCard(),
    notes.length > 0 && card("Notes", "", items(notes, (note) => note)),
    answer && card("Last answer", `event ${answer.seq}`, textBlock(answer).draw()),
  ];
  const columns = [told, [checksCard(), ...stageCards(), totalsCard()]].map((cards) => element("div", "column", cards));
  byId("overview").append(verdictNode(), element("div", "columns", columns));
}
