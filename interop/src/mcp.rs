//! jar as an MCP server over standard input and output. It knows the protocol, and nothing of what its tools do.
//!
//! The messages are the SDK's types. The loop is jar's own, since a line that is too long or no JSON must not end it.

use std::io::{self, BufRead, Write};

use jar_reducers::limits::MAX_SERVED_LINE_BYTES;
use jar_reducers::plain::one_line;
use rmcp::model::{
    CacheScope, CallToolResult, ContentBlock, DiscoverResult, ErrorCode, ErrorData, Implementation, InitializeResult,
    ListToolsResult, ProtocolVersion, ServerCapabilities, Tool, ToolAnnotations, ToolsCapability,
};
use serde_json::{Map, Value, json};

use crate::lines::read_capped_line;

/// As agents know the server.
pub const NAME: &str = "jar";
/// What follows the program's path to start it.
pub const ARGUMENTS: [&str; 2] = ["mcp", "serve"];
/// Where a request names its version, in the revisions that have no handshake.
const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const NAME_COLUMNS: usize = 80;

/// A tool that only reads.
pub struct Served<'a> {
    pub name: &'static str,
    pub description: &'static str,
    pub schema: Map<String, Value>,
    pub call: Call<'a>,
}

/// From arguments to an answer. An error goes to the model, so that it can correct its call.
pub type Call<'a> = Box<dyn Fn(&Value) -> Result<String, String> + 'a>;

pub struct Server<'a> {
    pub instructions: &'static str,
    pub tools: Vec<Served<'a>>,
}

impl Server<'_> {
    /// Answers one request at a time, until `input` ends.
    pub fn serve(&self, mut input: &mut dyn BufRead, output: &mut dyn Write) -> io::Result<()> {
        let mut line = Vec::new();
        loop {
            let reply = match read_capped_line(&mut input, &mut line, MAX_SERVED_LINE_BYTES)? {
                0 => return Ok(()),
                len if len > MAX_SERVED_LINE_BYTES => {
                    let why = format!("a message is longer than {} MiB; send less", MAX_SERVED_LINE_BYTES >> 20);
                    Some(response(&Value::Null, Err(refusal(ErrorCode::INVALID_REQUEST, why))))
                }
                _ => self.receive(line.trim_ascii()),
            };
            if let Some(reply) = reply {
                writeln!(output, "{reply}")?;
                output.flush()?;
            }
        }
    }

    fn receive(&self, line: &[u8]) -> Option<Value> {
        if line.is_empty() {
            return None;
        }
        let message: Value = match serde_json::from_slice(line) {
            Ok(message) => message,
            Err(error) => {
                let why = format!("that line is not JSON: {error}; send one message a line");
                return Some(response(&Value::Null, Err(refusal(ErrorCode::PARSE_ERROR, why))));
            }
        };
        let id = message.get("id").filter(|id| id.is_string() || id.is_number());
        let is_response = message.get("result").or(message.get("error")).is_some();
        match (message["method"].as_str(), id) {
            (Some(method), Some(id)) => Some(response(id, self.answer(method, &message["params"]))),
            (Some(_), None) if message.get("id").is_none() => None,
            (None, _) if is_response => None,
            (_, id) => {
                let why = "a request is one object, with a `method` and an `id` that is a string or a number".into();
                Some(response(id.unwrap_or(&Value::Null), Err(refusal(ErrorCode::INVALID_REQUEST, why))))
            }
        }
    }

    fn answer(&self, method: &str, params: &Value) -> Result<Value, ErrorData> {
        let known = |name: &Value| ProtocolVersion::KNOWN_VERSIONS.iter().find(|known| *name == known.as_str());
        let named = &params["_meta"][VERSION_KEY];
        if let (None, Ok(unknown)) = (known(named), serde_json::from_value(named.clone())) {
            return Err(ErrorData::unsupported_protocol_version(unknown, ProtocolVersion::KNOWN_VERSIONS));
        }
        Ok(match method {
            "initialize" => {
                let agreed = known(&params["protocolVersion"]).filter(|version| version.has_initialize());
                json!(
                    self.about()
                        .with_protocol_version(agreed.cloned().unwrap_or(ProtocolVersion::LATEST_WITH_INITIALIZE))
                )
            }
            "server/discover" => {
                json!(DiscoverResult::from_server_info(ProtocolVersion::KNOWN_VERSIONS.into(), self.about()))
            }
            "ping" => json!({}),
            "tools/list" => {
                let hints = || ToolAnnotations::new().read_only(true).destructive(false).open_world(false);
                let listed =
                    |tool: &Served| Tool::new(tool.name, tool.description, tool.schema.clone()).annotate(hints());
                let tools = ListToolsResult::with_all_items(self.tools.iter().map(listed).collect());
                json!(tools.with_ttl_ms(0).with_cache_scope(CacheScope::Private))
            }
            "tools/call" => json!(self.call(params)?),
            _ => {
                let why =
                    format!("there is no method `{}`; this server has only tools", one_line(method, NAME_COLUMNS));
                return Err(refusal(ErrorCode::METHOD_NOT_FOUND, why));
            }
        })
    }

    fn about(&self) -> InitializeResult {
        let mut capabilities = ServerCapabilities::default();
        capabilities.tools = Some(ToolsCapability::default());
        let own = Implementation::new(NAME, env!("CARGO_PKG_VERSION"));
        InitializeResult::new(capabilities).with_server_info(own).with_instructions(self.instructions)
    }

    fn call(&self, params: &Value) -> Result<CallToolResult, ErrorData> {
        let name = params["name"].as_str().unwrap_or_default();
        let Some(tool) = self.tools.iter().find(|tool| tool.name == name) else {
            let names = Vec::from_iter(self.tools.iter().map(|tool| tool.name)).join(", ");
            let why = format!("there is no tool `{}`; choose from {names}", one_line(name, NAME_COLUMNS));
            return Err(refusal(ErrorCode::INVALID_PARAMS, why));
        };
        Ok(match (tool.call)(&params["arguments"]) {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(why) => CallToolResult::error(vec![ContentBlock::text(why)]),
        })
    }
}

fn refusal(code: ErrorCode, why: String) -> ErrorData {
    ErrorData::new(code, why, None)
}

fn response(id: &Value, outcome: Result<Value, ErrorData>) -> Value {
    match outcome {
        Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": error}),
    }
}
