// A stand-in language server. It finds one error on each line that says "bad".
const send = (message) => {
  const text = JSON.stringify({ jsonrpc: "2.0", ...message });
  process.stdout.write(`Content-Length: ${Buffer.byteLength(text)}\r\n\r\n${text}`);
};

function take({ id, method, params }) {
  if (id !== undefined) return send({ id, result: method === "initialize" ? { capabilities: {} } : null });
  const text = params?.textDocument?.text ?? params?.contentChanges?.[0].text;
  if (text === undefined) return;
  const diagnostics = text.split("\n").flatMap((content, line) => {
    const start = { line, character: 0 };
    return content === "bad" ? [{ range: { start, end: start }, severity: 1, message: "that is bad" }] : [];
  });
  send({ method: "textDocument/publishDiagnostics", params: { uri: params.textDocument.uri, diagnostics } });
}

let pending = Buffer.alloc(0);
process.stdin.on("data", (chunk) => {
  pending = Buffer.concat([pending, chunk]);
  for (let head; (head = /^Content-Length: (\d+)\r\n\r\n/.exec(pending.toString("latin1"))); ) {
    const end = head[0].length + Number(head[1]);
    if (pending.length < end) return;
    take(JSON.parse(pending.subarray(head[0].length, end)));
    pending = pending.subarray(end);
  }
});
