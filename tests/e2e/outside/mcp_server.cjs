// An MCP server on the protocol's own library: over its standard streams, or with "http" on a loopback port that it prints.
const { McpServer } = require("@modelcontextprotocol/sdk/server/mcp.js");
const { StdioServerTransport } = require("@modelcontextprotocol/sdk/server/stdio.js");
const { StreamableHTTPServerTransport } = require("@modelcontextprotocol/sdk/server/streamableHttp.js");

function serve(transport, greeting) {
  const server = new McpServer({ name: "stand-in", version: "1.0.0" });
  server.registerTool("greet", {}, () => ({ content: [{ type: "text", text: greeting }] }));
  server.registerTool("die", {}, () => process.exit(1));
  server.registerTool("hang", {}, () => new Promise(() => {}));
  return server.connect(transport);
}

if (process.argv[2] === "http") {
  const listener = require("node:http").createServer(async (request, response) => {
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    await serve(transport, `hello, ${request.headers["x-caller"]}`);
    await transport.handleRequest(request, response);
  });
  listener.listen(0, "127.0.0.1", () => console.log(listener.address().port));
} else {
  serve(new StdioServerTransport(), "hello");
}
