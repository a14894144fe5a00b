//! Attaches what a prompt names with `@`. The model's own tools read it, so it is masked, cut and seen as by a call.

use std::path::PathBuf;

use jar_events::conversation::{Attachment, AttachmentKind};
use jar_events::message::Image;
use jar_events::tools::Status;
use jar_reducers::limits::{MAX_ATTACHED_BYTES, MAX_ATTACHMENTS, MAX_MENTIONS};
use jar_reducers::rules::utterance::mentions::{Mention, Target};
use jar_reducers::state::conversation::size::BYTES_PER_TOKEN;
use jar_reducers::tools::args::{HostCall, LsArgs, ReadArgs};
use jar_reducers::wording::fixed;

use super::{Inputs, Live, Update, instructions, surroundings};
use crate::models::images::for_route;
use crate::tools::mcp::Server;
use crate::tools::{self, Context, Outcome};
use crate::{Cancel, Servers, Workplace};

/// Attachments take at most one such part of the window.
const WINDOW_PARTS: u64 = 4;

/// A mention that names something on disk, or a resource of an MCP server.
pub(super) struct Found {
    target: Target,
    path: PathBuf,
    /// With the resource's URI.
    server: Option<(Server, String)>,
}

/// `@SERVER:URI`. A URI has no spaces, and the punctuation after it belongs to the sentence.
fn resource(targets: &[Target], place: &Workplace, servers: &Servers) -> Option<Found> {
    let is_whole =
        |path: &str| !path.contains(char::is_whitespace) && !path.ends_with(|last| ".,;:!?)]\"'".contains(last));
    let path = &targets.iter().find(|target| is_whole(&target.path))?.path;
    let (name, uri) = path.split_once(':')?;
    let server = servers.mcp(place).into_iter().find(|server| server.name == name)?;
    let target = Target { path: path.clone(), lines: None };
    Some(Found { target, path: path.into(), server: Some((server, uri.into())) })
}

/// Each once, in the order of the prompt.
pub(super) fn find(mentions: &[Mention], place: &Workplace, servers: &Servers) -> Vec<Found> {
    let (context, mut all) = (place.tool_context(Cancel::default()), Vec::<Found>::new());
    for Mention(targets) in mentions.iter().take(MAX_MENTIONS) {
        let mut readings = targets.iter().map(|target| Found {
            target: target.clone(),
            path: tools::resolve(&context, &target.path),
            server: None,
        });
        let on_disk = readings.find(|found| found.path.is_file() || found.path.is_dir());
        if let Some(found) = on_disk.or_else(|| resource(targets, place, servers))
            && !all.iter().any(|earlier| earlier.path == found.path && earlier.target.lines == found.target.lines)
        {
            all.push(found);
        }
    }
    all
}

impl Found {
    /// At most `max_lines` of it.
    fn call(&self, max_lines: Option<u64>) -> HostCall {
        let Target { path, lines } = self.target.clone();
        if self.path.is_dir() {
            return HostCall::Ls(LsArgs { path: Some(path), limit: max_lines });
        }
        let asked = lines.as_ref().map(|lines| lines.end() - lines.start() + 1);
        let limit = asked.into_iter().chain(max_lines).min();
        HostCall::Read(ReadArgs { path, offset: lines.map(|lines| *lines.start()), limit })
    }

    fn kind(&self, outcome: &Outcome) -> AttachmentKind {
        let last_asked = self.target.lines.as_ref().map_or(u64::MAX, |lines| *lines.end());
        if outcome.status != Status::Ok {
            AttachmentKind::Unreadable
        } else if self.path.is_dir() {
            AttachmentKind::Directory
        } else if !outcome.images.is_empty() {
            AttachmentKind::Image
        } else if outcome.lines.and_then(|shown| shown.next).is_some_and(|next| next <= last_asked) {
            AttachmentKind::Start
        } else {
            AttachmentKind::File
        }
    }
}

impl Live {
    /// Adds `found` to the prompt that `said` ends in.
    pub(super) fn attach(&mut self, mut found: Vec<Found>, said: Inputs) -> Inputs {
        if found.len() > MAX_ATTACHMENTS {
            found.truncate(MAX_ATTACHMENTS);
            self.updates.push_back(Update::Warning(format!(
                "only the first {MAX_ATTACHMENTS} files are attached; the model can read the others"
            )));
        }
        let window_share =
            self.state.window_tokens().map_or(u64::MAX, |tokens| tokens / WINDOW_PARTS * BYTES_PER_TOKEN);
        let mut room_bytes = window_share.min(MAX_ATTACHED_BYTES as u64) as usize;
        let context = self.place().tool_context(Cancel::default());
        let (mut attached, mut images) = (Vec::new(), Vec::new());
        for one in &found {
            let (attachment, shown) = self.load(one, room_bytes, &context);
            room_bytes = room_bytes.saturating_sub(attachment.text.len());
            let warning = match &one.server {
                Some(_) if attachment.kind == AttachmentKind::Unreadable => {
                    Some(format!("{} is not attached: its MCP server did not give it; check the URI", attachment.name))
                }
                _ => warning(&attachment),
            };
            self.updates.extend(warning.map(Update::Warning));
            attached.push(attachment);
            images.extend(shown);
        }
        let mut inputs = self.instructions_for(&found);
        inputs.append(said.attaching(&attached, for_route(images, self.state.route.as_deref())));
        inputs
    }

    fn load(&self, found: &Found, room_bytes: usize, context: &Context) -> (Attachment<String>, Vec<Image<Vec<u8>>>) {
        let (path, name) = (found.target.path.clone(), found.target.name());
        let run = |call: &HostCall| {
            let before = self.effects.look_before(&self.state, call, context, false);
            let outcome = tools::run(call, context, &mut |_| {});
            (before.after(&outcome, 0, None).pop(), outcome)
        };
        let (mut seen, mut outcome) = match &found.server {
            Some((server, uri)) => (None, server.read_resource(uri)),
            None => run(&found.call(None)),
        };
        if outcome.status == Status::Ok && outcome.text.len() > room_bytes {
            let fitting = outcome.text.bytes().take(room_bytes).filter(|byte| *byte == b'\n').count();
            if fitting == 0 || found.server.is_some() {
                let text = fixed::not_attached(&name, fixed::NO_ROOM_TO_ATTACH);
                return (
                    Attachment {
                        path,
                        name,
                        kind: AttachmentKind::NoRoom,
                        text,
                        seen: None,
                        terms: Default::default(),
                    },
                    Vec::new(),
                );
            }
            (seen, outcome) = run(&found.call(Some(fitting as u64)));
        }
        let kind = found.kind(&outcome);
        let frame = if kind == AttachmentKind::Unreadable { fixed::not_attached } else { fixed::attached };
        (
            Attachment { text: frame(&name, &outcome.text), path, name, kind, seen, terms: Default::default() },
            outcome.images,
        )
    }

    /// A directory's instructions come with its first file, as they do with a `read`.
    fn instructions_for(&self, found: &[Found]) -> Inputs {
        let (place, mut inputs) = (self.place(), self.handle().inputs());
        let on_disk = found.iter().filter(|found| found.server.is_none());
        let files: Vec<_> = on_disk.flat_map(|found| instructions::nested(place, &found.path)).collect();
        if files.is_empty() {
            return inputs;
        }
        // This one comes after the look that an idle session takes, and must not undo it.
        let mut environment = if self.state.turn.is_active() {
            (*self.state.environment).clone()
        } else {
            surroundings::observe(place, &self.state, &mut inputs, &mut Vec::new())
        };
        let known = environment.instructions.len();
        instructions::add(&mut environment, place.root(), files, |text| inputs.text(text));
        if environment.instructions.len() > known {
            inputs.push(environment);
        }
        inputs
    }
}

fn warning(attachment: &Attachment<String>) -> Option<String> {
    let name = &attachment.name;
    match attachment.kind {
        AttachmentKind::File | AttachmentKind::Directory | AttachmentKind::Image | AttachmentKind::Command => None,
        AttachmentKind::Start => Some(format!("{name} is too long to attach whole; the model can read the rest")),
        AttachmentKind::NoRoom => Some(format!("there is no room to attach {name}; the model can read it")),
        AttachmentKind::Unreadable => {
            Some(format!("{name} is not attached: check that it is readable text or an image, and has those lines"))
        }
    }
}
