//! All that a shell line may do, as far as its words tell.

use super::glob::text_matches;
use super::rule::{Anchors, Use, words_match};
use crate::paths;
use crate::tools::read_only::layers::Layers;
use crate::tools::read_only::{Deed, Pattern, Word, deeds, is_among};

/// Each reads the files that it names.
const READERS: &str = "cat head tail less more nl tac od xxd hexdump strings base64 cut sort uniq diff cmp source .";
/// Likewise, after a pattern or a script.
const SEARCHERS: &str = "grep egrep fgrep rg sed awk jq";
const WRITERS: &str = "rm mv tee touch truncate shred unlink";
/// Each shows what the paths that it is given hold, or once held.
const GIT_READERS: &str =
    "show cat-file diff diff-index diff-files diff-tree difftool blame annotate archive format-patch";
const GIT_SEARCHES: &str = "-S -G -e --grep";
const GIT_OPTIONS_WITH_VALUES: &str = "-C -c --git-dir --work-tree --namespace --config-env";

#[derive(Default)]
pub(super) struct Line {
    /// Each command, in every spelling that a rule may have.
    spellings: Vec<String>,
    /// The known start of each command whose rest is not known.
    starts: Vec<String>,
    /// Absolute.
    pub paths: Vec<(Use, String)>,
}

impl Line {
    pub(super) fn of(text: &str, anchors: &Anchors) -> Self {
        let (mut line, layers) = (Self::default(), Layers::of(text));
        line.spellings.push(text.split_whitespace().collect::<Vec<_>>().join(" "));
        if layers.is_obscure {
            line.starts.push(String::new());
        }
        for words in &layers.commands {
            line.spellings.extend([words.join(" "), essence(words)]);
        }
        for (directory, deed) in deeds(text, &anchors.cwd, &anchors.root) {
            let named = match &deed {
                Deed::Redirect { path, .. } => vec![(Use::Edit, path)],
                Deed::Run { program, args } => {
                    line.note_command(program, args);
                    if program.rsplit('/').next() == Some("git") {
                        let shown = shown_by_git(args, &anchors.absolute(&directory.text()), &anchors.root);
                        line.paths.extend(shown.into_iter().map(|path| (Use::Read, path)));
                    }
                    files(program, args)
                }
            };
            let place = |path: &Pattern| anchors.absolute(&directory.join(path).text());
            line.paths.extend(named.into_iter().filter_map(|(how, word)| Some((how, place(word.pattern()?)))));
        }
        line
    }

    fn note_command(&mut self, program: &str, args: &[Word]) {
        if program.contains(['$', '`']) {
            return self.starts.push(String::new());
        }
        let known = args.iter().map_while(Word::pattern).map(Pattern::text);
        let words: Vec<_> = [program.to_owned()].into_iter().chain(known).collect();
        if words.len() <= args.len() {
            self.starts.push(essence(&words) + " ");
        }
        self.spellings.extend([words.join(" "), essence(&words)]);
    }

    pub(super) fn matches(&self, pattern: &str) -> bool {
        self.spellings.iter().any(|spelling| words_match(pattern, spelling))
    }

    /// Whether the part that is not known could make it match.
    pub(super) fn may_match(&self, pattern: &str) -> bool {
        let leads_there = |start: &String| match pattern.split_once('*') {
            // Such a rule would question every command that has a variable.
            Some(("", _)) => start.is_empty(),
            Some((fixed, _)) => fixed.starts_with(start) || text_matches(&format!("{fixed}*"), start),
            None => pattern.starts_with(start),
        };
        self.starts.iter().any(leads_there)
    }
}

/// With the program's bare name, and without git's options before its subcommand.
fn essence(words: &[String]) -> String {
    let Some((path, mut arguments)) = words.split_first() else { return String::new() };
    let program = path.rsplit('/').next().unwrap_or(path);
    while program == "git"
        && let [option, rest @ ..] = arguments
        && option.starts_with('-')
    {
        arguments = if is_among(option, GIT_OPTIONS_WITH_VALUES) { rest.get(1..).unwrap_or_default() } else { rest };
    }
    [program].into_iter().chain(arguments.iter().map(String::as_str)).collect::<Vec<_>>().join(" ")
}

/// The absolute paths whose contents git is asked for by name.
fn shown_by_git(args: &[Word], directory: &str, root: &str) -> Vec<String> {
    let words: Vec<_> = args.iter().map(Word::text).collect();
    let (mut rest, mut directory) = (&words[..], directory.to_owned());
    while let [option, value, after @ ..] = rest
        && option.starts_with('-')
    {
        if option == "-C" {
            directory = paths::absolute(&directory, value);
        }
        rest = if is_among(option, GIT_OPTIONS_WITH_VALUES) { after } else { &rest[1..] };
    }
    let Some((verb, rest)) = rest.split_first() else { return Vec::new() };
    let shows_lines = |word: &String| ["-p", "-u", "-U", "-L", "--patch"].iter().any(|start| word.starts_with(start));
    let operands = match verb.as_str() {
        // What comes before may be the pattern.
        "grep" => rest.splitn(2, |word| word == "--").nth(1).unwrap_or_default(),
        "log" | "whatchanged" if rest.iter().any(shows_lines) => rest,
        verb if is_among(verb, GIT_READERS) => rest,
        _ => &[],
    };
    let mut shown = Vec::new();
    for (at, word) in operands.iter().enumerate() {
        let is_sought = at > 0 && is_among(&operands[at - 1], GIT_SEARCHES);
        let leaves_out = [":!", ":^", ":("].iter().any(|magic| word.starts_with(magic));
        if word.is_empty() || is_sought || leaves_out || (word.starts_with('-') && !word.starts_with("-L")) {
            continue;
        }
        shown.push(paths::absolute(&directory, word));
        // As in `HEAD:path`, `:0:path` and `:/path`.
        if let Some((_, path)) = word.rsplit_once(':') {
            let start = if path.starts_with("./") || path.starts_with("../") { &directory } else { root };
            shown.push(paths::absolute(start, path.trim_start_matches('/')));
        }
    }
    shown
}

fn files<'a>(program: &str, args: &'a [Word]) -> Vec<(Use, &'a Word)> {
    let operands: Vec<_> = args.iter().filter(|word| !word.text().starts_with('-')).collect();
    let is_in_place = program == "sed" && args.iter().any(|word| word.text().starts_with("-i"));
    let how = |at: usize| match program {
        _ if is_among(program, SEARCHERS) && at == 0 => None,
        _ if is_among(program, WRITERS) || is_in_place => Some(Use::Edit),
        "cp" if at + 1 == operands.len() => Some(Use::Edit),
        _ if program == "cp" || is_among(program, READERS) || is_among(program, SEARCHERS) => Some(Use::Read),
        _ => None,
    };
    operands.iter().enumerate().filter_map(|(at, word)| Some((how(at)?, *word))).collect()
}

impl Anchors {
    /// Of a path as a tool takes it.
    pub fn absolute(&self, path: &str) -> String {
        paths::expanded(&self.cwd, self.home.as_deref(), path)
    }
}
