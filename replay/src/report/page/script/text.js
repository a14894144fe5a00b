// Session text into nodes. It only ever becomes text nodes: every tag is named by jar.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}

// A link within the page, to a place as an address names it.
function link(place, ...children) {
  const node = element("a", "", ...children);
  node.href = `#${place}`;
  return node;
}

// The lines of a text, each as its coloured runs. In the colours, "3k" is three characters of a keyword.
function colouredLines({ text, colours = "" }) {
  const runsOfLines = colours.split(",");
  return text.split("\n").map((line, index) => {
    const pieces = [];
    let start = 0;
    for (const [, length, ink] of (runsOfLines[index] ?? "").matchAll(/(\d+)(\D)/g)) {
      const piece = line.slice(start, start + Number(length));
      pieces.push(ink === "p" ? piece : element("span", `ink-${ink}`, piece));
      start += Number(length);
    }
    return { line, pieces: [...pieces, `${line.slice(start)}\n`] };
  });
}

function proseNode(part) {
  if (typeof part === "string") return part;
  if (!part.tag) return element("pre", "", colouredLines(part).flatMap(({ pieces }) => pieces));
  const node = element(part.tag, "", part.children.map(proseNode));
  if (part.href) Object.assign(node, { href: part.href, target: "_blank", rel: "noopener noreferrer" });
  if (part.start !== undefined) node.start = part.start;
  // A wide one scrolls, which takes the focus to do by keyboard.
  if (part.tag === "table") node.tabIndex = 0;
  return node;
}

function proseText(part) {
  if (typeof part === "string") return part;
  return part.tag ? part.children.map(proseText).join("") : `${part.text}\n`;
}

function patchNode(diff) {
  const kinds = { "+": "added", "-": "removed", " ": "same" };
  let [oldNumber, newNumber] = [0, 0];
  const lineNode = ({ line, pieces }) => {
    const kind = kinds[line[0]] ?? "hunk";
    const node = element("span", `line ${kind}`, pieces);
    if (kind === "hunk") {
      const starts = line.match(/^@@ -(\d+)\S* \+(\d+)/);
      if (starts) [oldNumber, newNumber] = [Number(starts[1]), Number(starts[2])];
      return node;
    }
    node.dataset.number = kind === "removed" ? oldNumber : newNumber;
    if (kind !== "added") oldNumber += 1;
    if (kind !== "removed") newNumber += 1;
    return node;
  };
  return element("pre", diff.is_rebuilt ? "searched" : "searched numbered", colouredLines(diff.patch).map(lineNode));
}

function cutNode(cut) {
  if (!cut) return null;
  return element("p", "cut", `${cut.size} left out of this page. To get it all: `, element("code", "", cut.command));
}

// A block is an entry's text or a diff. Its `texts` are those of its "searched" nodes, in their order.
function textBlock({ text, prose, cut }, tag = "pre", className = "output") {
  const content = () => {
    if (prose) return element("div", "prose searched", prose.map(proseNode));
    return text && element(tag, `${className} searched`, text);
  };
  return { texts: () => [prose ? prose.map(proseText).join("") : (text ?? "")], draw: () => [content(), cutNode(cut)] };
}

// `heading` wraps the file's label, and is absent where the row names the file.
function diffBlock(diff, heading) {
  const title = () => heading && element("p", "searched", heading(diff.label));
  return {
    texts: () => [heading ? diff.label : "", diff.patch.text],
    draw: () => [element("div", "diff", title(), diff.patch.text && patchNode(diff)), cutNode(diff.cut)],
  };
}

function countsNode({ added, removed }) {
  if (!added && !removed) return null;
  return element("span", "counts", element("span", "plus", `+${added}`), " ", element("span", "minus", `\u2212${removed}`));
}
