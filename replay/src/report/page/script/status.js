// Cost, context, goal, tasks and plan as they stood at one event.

const STAGES = { goals: "Goal", tasks: "Tasks", plans: "Plan" };
const chartX = (seq) => ((100 * seq) / data.head).toFixed(2);
const lastAt = (items, seq) => items[indexAt(items, seq)];
let drawnStages = [];

function card(title, remark, ...children) {
  return element("section", "card", element("h2", "", title, remark && [" ", element("small", "", remark)]), ...children);
}

const stageText = (stage) => textBlock(stage, "div", "said").draw();

function setUpChart(id) {
  const [samples, svg] = [data[id], byId(id).querySelector("svg")];
  const peak = samples.reduce((most, sample) => Math.max(most, sample.value), 0);
  // What is unknown gets no line, which would read as zero.
  svg.toggleAttribute("hidden", peak === 0);
  if (peak === 0) return;
  const points = samples.map((sample) => [chartX(sample.seq), (40 - (36 * sample.value) / peak).toFixed(2)]);
  const curve = `M${points[0]}${points.map(([x, y]) => `H${x}V${y}`).join("")}H100`;
  svg.querySelector(".curve").setAttribute("d", curve);
  svg.querySelector(".area").setAttribute("d", `${curve}V40H${points[0][0]}`);
  svg.addEventListener("click", (event) => {
    const box = svg.getBoundingClientRect();
    scrub(Math.round(((event.clientX - box.left) / box.width) * data.head));
  });
}

function scrub(seq) {
  view.at = Math.max(1, Math.min(seq, data.head));
  view.current.timeline = nearestRow(view.at);
  draw();
  scrollToCurrent();
}

function drawStatus() {
  byId("scrubber").value = view.at;
  byId("position").textContent = `At event ${view.at} of ${data.head}`;
  for (const [id, otherwise] of [["cost", "none yet"], ["context", "unknown"]]) {
    byId(id).querySelector("b").textContent = lastAt(data[id], view.at)?.label ?? otherwise;
    for (const end of ["x1", "x2"]) byId(id).querySelector("line").setAttribute(end, chartX(view.at));
  }
  const names = Object.keys(STAGES).filter((name) => data[name].length);
  const stages = names.map((name) => lastAt(data[name], view.at) ?? null);
  if (stages.every((stage, index) => stage === drawnStages[index])) return;
  drawnStages = stages;
  const stageCard = (stage, index) => card(STAGES[names[index]], stage?.standing ?? "none yet", stage && stageText(stage));
  byId("stages").replaceChildren(...stages.map(stageCard));
}
