//! Links the binary so that a start reads less of it. Each step is left out where the system cannot take it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The loader reads the relocations at every start. Packed, they take 30 KB and not 1.2 MB.
const PACK_RELOCATIONS: &str = "-Wl,-z,pack-relative-relocs";

/// Code that a headless start does not run. The kernel maps 64 KB or more around each page that is run, so such code
/// costs time and memory unless it lies apart. A path that is wrong or missing here changes nothing else.
const SELDOM_RUN: &str = "
    jar_remote jar_replay jar_tui jar::interactive
    jar::commands::bisect jar::commands::eval jar::commands::export jar::commands::manual jar::commands::push
    jar::commands::replay jar::commands::usage
    jar_interop::acp jar_interop::claude jar_interop::codex jar_interop::copilot jar_interop::gemini
    jar_interop::handoff jar_interop::import jar_interop::opencode jar_interop::steps jar_interop::transcriber
    jar_journal::bundle jar_journal::gc jar_journal::index jar_workspace::restore
    jar_session::redact::survey jar_session::redact::values jar_session::redact::view
    jar_reducers::tools::malformed jar_reducers::tools::read_only jar_reducers::tools::reading
    jar_runtime::live::files::evidence jar_runtime::live::files::restore::plan jar_runtime::live::tool_calls
    jar_runtime::tools::edit jar_runtime::tools::lsp::client jar_runtime::tools::mcp::connection
    jar_runtime::tools::mcp::schema jar_runtime::tools::servers
    agent_client_protocol_schema boon clap_builder::derive::Subcommand clap_complete crc_fast dom_query gix gix_config
    gix_index gix_odb h2::proto html5ever ignore image image_webp notify object_store png pulldown_cmark quick_xml
    ratatui_core rayon rayon_core regex_automata regex_syntax rmcp::model rmcp::service rmcp::transport selectors
    serde_path_to_error sha1dc similar tantivy zune_jpeg";

/// It has a pointer of its own to relocate, so it cannot succeed by chance.
const PROBE: &str = r#"static WORD: &str = "ok"; fn main() { print!("{}", std::hint::black_box(&WORD)); }"#;

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os != "linux") {
        return Ok(());
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let mut arguments = vec![PACK_RELOCATIONS.to_owned()];
    if env::var("PROFILE").is_ok_and(|profile| profile == "release") {
        let script = out.join("seldom-run.ld");
        let sections: String = SELDOM_RUN.split_whitespace().map(sections_of).collect();
        fs::write(&script, format!("SECTIONS {{ .text.seldom : {{ *(\n{sections}) }} }} INSERT AFTER .text;\n"))?;
        arguments.push(format!("-T{}", script.display()));
    }
    for argument in arguments {
        if probe_output(&out, &argument).is_some_and(|output| output == b"ok") {
            println!("cargo::rustc-link-arg-bins={argument}");
        }
    }
    Ok(())
}

/// Each function has a section named by its symbol. These match what is in `path`, and what is made for its types.
fn sections_of(path: &str) -> String {
    let mangled: String = path.split("::").map(|part| format!("{}{part}", part.len())).collect();
    format!(".text._ZN{mangled}* .text._ZN*${}[.$]*\n", path.replace("::", ".."))
}

/// Links a small program with `argument`, and runs it. Not every linker takes a script, and a linker packs relocations
/// whether or not the C library can unpack them, as glibc does since 2.36. For another processor it does not run.
fn probe_output(out: &Path, argument: &str) -> Option<Vec<u8>> {
    let (source, program) = (out.join("probe.rs"), out.join("probe"));
    fs::write(&source, PROBE).ok()?;
    let mut rustc = Command::new(env::var_os("RUSTC")?);
    rustc.arg(&source).arg("-o").arg(&program).arg("--target").arg(env::var_os("TARGET")?);
    rustc.args(env::var("CARGO_ENCODED_RUSTFLAGS").ok()?.split('\x1f').filter(|flag| !flag.is_empty()));
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    if !rustc.arg(format!("-Clink-arg={argument}")).output().ok()?.status.success() {
        return None;
    }
    Some(Command::new(&program).current_dir(out).output().ok()?.stdout)
}
