// Drives `jar acp` through the protocol's own client library, and prints what it saw as JSON.
// Usage: node client.mjs NODE_PROJECT JAR
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { Readable, Writable } from "node:stream";
import { pathToFileURL } from "node:url";

const [project, jar] = process.argv.slice(2);
const library = `${project}/node_modules/@agentclientprotocol/sdk`;
const entry = JSON.parse(readFileSync(`${library}/package.json`)).exports["."];
const acp = await import(pathToFileURL(`${library}/${entry.import ?? entry.default ?? entry}`));

async function connected(work) {
  const agent = spawn(jar, ["acp", "--model", "anthropic/test", "--set", "permissions.mode=ask"], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  const seen = { updates: [], asked: [], stops: [] };
  let onText = () => {};
  const client = acp
    .client({ name: "test" })
    .onNotification("session/update", ({ params }) => {
      seen.updates.push(params.update);
      onText(params.update.content?.text ?? "");
    })
    .onRequest("session/request_permission", ({ params }) => {
      seen.asked.push(params);
      return { outcome: { outcome: "selected", optionId: params.options[0].optionId } };
    });
  await client.connectWith(acp.ndJsonStream(Writable.toWeb(agent.stdin), Readable.toWeb(agent.stdout)), async (peer) => {
    await peer.request("initialize", { protocolVersion: 1, clientCapabilities: {} });
    await work(peer, seen, (listener) => (onText = listener));
  });
  agent.stdin.end();
  await new Promise((resolve) => agent.on("exit", resolve));
  return seen;
}

const place = { cwd: process.cwd(), mcpServers: [] };
let sessionId;
const first = await connected(async (peer, seen, whenText) => {
  ({ sessionId } = await peer.request("session/new", place));
  const prompt = async (text) =>
    seen.stops.push((await peer.request("session/prompt", { sessionId, prompt: [{ type: "text", text }] })).stopReason);
  await prompt("make a file");
  whenText(() => {
    whenText(() => {});
    peer.notify("session/cancel", { sessionId });
  });
  await prompt("tell a story");
  await peer.request("session/set_mode", { sessionId, modeId: "plan" });
  await prompt("/plan exit");
});
const loaded = await connected((peer) => peer.request("session/load", { sessionId, ...place }));
console.log(JSON.stringify({ first, loaded }));
