//! Blame after 200 commits by agents and people, with rebases, squashes, reformats, moves and renames.
//!
//! The oracle is a model of the code, in which every piece of a statement carries its author. It compares no text.
//! `JAR_TEST_FIRST_SEED` chooses another history.

use std::collections::BTreeMap;

use jar_testkit::sized;

use super::{blamed, run, shell};
use crate::recording::{Recording, bash};
use crate::trees::{edit, write};

const VERBS: [&str; 8] = ["load", "save", "parse", "check", "merge", "render", "fetch", "close"];
const NOUNS: [&str; 10] = ["user", "order", "token", "cart", "report", "cache", "route", "price", "stock", "invoice"];
/// Found all over real code.
const STOCK: [&[&str]; 7] = [
    &["if (!input) {", ">return null;", "}"],
    &["if (result.error) {", ">throw new Error(result.error);", "}"],
    &["for (const item of items) {", ">if (!item.enabled) {", ">>continue;", ">}", ">total += item.size;", "}"],
    &["const result = await client.send(request);"],
    &["let total = 0;"],
    &["logger.debug('done');"],
    &["try {", ">await flush();", "} catch (error) {", ">logger.warn(error);", "}"],
];

/// The number of the change that wrote it.
type Author = usize;

#[derive(Clone)]
enum Statement {
    /// Each leading `>` is a level of indentation.
    Line(String, Author),
    /// Its head, its arguments and its closing bracket.
    Call(Vec<(String, Author)>),
    Comment(Vec<String>, Author),
}

/// Its head, groups of statements, and its end.
type Function = Vec<Vec<Statement>>;

#[derive(Clone, Copy)]
struct Style {
    indent: &'static str,
    quote: &'static str,
    width: usize,
}

#[derive(Clone)]
struct File {
    style: Style,
    /// Two branches change the first and the last part, and nobody the one between, so that git merges them.
    parts: [Vec<Function>; 3],
}

type Files = BTreeMap<String, File>;

impl Style {
    fn fits(self, pieces: &[(String, Author)]) -> bool {
        pieces.iter().map(|(text, _)| text.len() + 2).sum::<usize>() <= self.width
    }

    fn lines(self, statement: &Statement) -> Vec<(String, Author)> {
        let lines = match statement {
            Statement::Line(text, author) => vec![(text.clone(), *author)],
            Statement::Call(pieces) => {
                let [(head, first), arguments @ .., (_, last)] = &pieces[..] else { unreachable!() };
                if self.fits(pieces) {
                    let arguments: Vec<_> = arguments.iter().map(|(text, _)| text.as_str()).collect();
                    vec![(format!(">{head}({});", arguments.join(", ")), *first)]
                } else {
                    let arguments = arguments.iter().map(|(text, author)| (format!(">>{text},"), *author));
                    [(format!(">{head}("), *first)]
                        .into_iter()
                        .chain(arguments)
                        .chain([(">);".into(), *last)])
                        .collect()
                }
            }
            Statement::Comment(words, author) => {
                words.chunks(self.width / 9).map(|words| (format!(">// {}", words.join(" ")), *author)).collect()
            }
        };
        let styled = |text: &str| {
            let bare = text.trim_start_matches('>');
            self.indent.repeat(text.len() - bare.len()) + &bare.replace('\'', self.quote) + "\n"
        };
        lines.into_iter().map(|(text, author)| (styled(&text), author)).collect()
    }
}

impl File {
    fn lines(&self) -> Vec<(String, Author)> {
        self.parts.iter().flatten().flatten().flatten().flat_map(|statement| self.style.lines(statement)).collect()
    }

    fn text(&self) -> String {
        self.lines().into_iter().map(|(text, _)| text).collect()
    }

    /// A line's author is the last who changed any of it.
    fn settle(&mut self) {
        for statement in self.parts.iter_mut().flatten().flatten().flatten() {
            if let Statement::Call(pieces) = statement
                && self.style.fits(pieces)
            {
                let last = pieces.iter().map(|(_, author)| *author).max().unwrap();
                for (_, author) in pieces {
                    *author = last;
                }
            }
        }
    }
}

struct Story {
    jar: Recording,
    dice: u64,
    files: Files,
    /// For each change, its prompt, or `None` for a person's.
    prompts: Vec<Option<String>>,
    commits: usize,
}

impl Story {
    /// SplitMix64.
    fn below(&mut self, bound: usize) -> usize {
        self.dice = self.dice.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.dice ^ (self.dice >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ (mixed >> 31)) as usize % bound
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    fn author(&self) -> Author {
        self.prompts.len() - 1
    }

    fn name(&mut self) -> String {
        format!("{}_{}_{}", self.pick(&VERBS), self.pick(&NOUNS), self.pick(&NOUNS))
    }

    fn argument(&mut self) -> String {
        match self.below(4) {
            0 => "input".into(),
            1 => format!("'{}'", self.pick(&NOUNS)),
            2 => format!("options.{}", self.pick(&NOUNS)),
            _ => self.below(500).to_string(),
        }
    }

    fn assignment(&mut self) -> Statement {
        let text = format!(">state.{} = {} * {};", self.pick(&NOUNS), self.pick(&NOUNS), self.below(100));
        Statement::Line(text, self.author())
    }

    fn group(&mut self) -> Vec<Statement> {
        let author = self.author();
        match self.below(10) {
            0..=3 => self.pick(&STOCK).iter().map(|text| Statement::Line(format!(">{text}"), author)).collect(),
            4..=6 => {
                let mut pieces = vec![format!("const {} = {}", self.pick(&NOUNS), self.name())];
                pieces.extend((0..2 + self.below(3)).map(|_| self.argument()));
                vec![Statement::Call(pieces.into_iter().chain([")".into()]).map(|text| (text, author)).collect())]
            }
            7 => {
                let words = [&VERBS[..], &NOUNS, &["the", "of", "a", "when", "is"]].concat();
                vec![Statement::Comment((0..6 + self.below(12)).map(|_| self.pick(&words).into()).collect(), author)]
            }
            _ => vec![self.assignment()],
        }
    }

    fn function(&mut self) -> Function {
        let author = self.author();
        let line = |text: &str| Statement::Line(text.into(), author);
        let mut function = vec![vec![line(&format!("async function {}(input, options) {{", self.name()))]];
        function.extend((0..2 + self.below(4)).map(|_| self.group()));
        function.push(vec![line(self.pick(&[">return result;", ">return null;"])), line("}"), line("")]);
        function
    }

    fn style(&mut self) -> Style {
        Style {
            indent: self.pick(&["  ", "    ", "\t"]),
            quote: self.pick(&["'", "\""]),
            width: self.pick(&[45, 70, 100]),
        }
    }

    fn path(&mut self) -> String {
        self.pick(&Vec::from_iter(self.files.keys().cloned()))
    }

    fn add_file(&mut self, file: File) {
        let path = format!("{}_{}_{}.js", self.pick(&NOUNS), self.author(), self.files.len());
        self.files.insert(path, file);
    }

    fn create(&mut self) {
        let file = File { style: self.style(), parts: [(); 3].map(|()| vec![self.function()]) };
        self.add_file(file);
    }

    /// Adds, changes, removes or moves something in this part of a file.
    fn develop(&mut self, path: &str, part: usize) {
        let mut functions = self.files[path].parts[part].clone();
        let (count, mut moved) = (functions.len(), None);
        let (at, place) = (self.below(count), self.below(count + 1));
        let inner = 1 + self.below(functions[at].len() - 2);
        match self.below(12) {
            0..=3 => functions.insert(place, self.function()),
            4..=5 => functions[at].insert(inner, self.group()),
            6..=7 => match &mut functions[at][inner][..] {
                [Statement::Call(pieces)] => {
                    // The line that is changed is the whole call, unless that was wrapped already.
                    let changed = if self.files[path].style.fits(pieces) { 0..pieces.len() } else { 1..2 };
                    pieces[1].0 = format!("limits.{}", self.name());
                    for (_, author) in &mut pieces[changed] {
                        *author = self.author();
                    }
                }
                _ => functions[at][inner] = vec![self.assignment()],
            },
            8 if count > 2 => drop(functions.remove(at)),
            9 => {
                let function = functions.remove(at);
                functions.insert(place.min(count - 1), function);
            }
            _ if count > 1 => moved = Some(functions.remove(at)),
            _ => functions.push(self.function()),
        }
        self.files.get_mut(path).unwrap().parts[part] = functions;
        if let Some(function) = moved {
            let target = self.path();
            let place = self.below(self.files[&target].parts[part].len() + 1);
            self.files.get_mut(&target).unwrap().parts[part].insert(place, function);
        }
    }

    /// One commit, by an agent in a session of its own or by a person.
    fn commit(&mut self, change: impl FnOnce(&mut Self)) {
        let prompt = (self.commits > 0 && self.below(3) > 0).then(|| format!("change {}", self.prompts.len()));
        self.prompts.push(prompt.clone());
        let texts = |files: &Files| BTreeMap::from_iter(files.iter().map(|(path, file)| (path.clone(), file.text())));
        let before = texts(&self.files);
        change(self);
        self.files.values_mut().for_each(File::settle);
        let (after, mut calls) = (texts(&self.files), Vec::new());
        for (path, text) in after.iter().filter(|(path, text)| before.get(*path) != Some(text)) {
            match (&prompt, before.get(path)) {
                (None, _) => drop(self.jar.write(path, text)),
                (Some(_), Some(old)) => calls.push(edit(path, old, text)),
                (Some(_), None) => calls.push(write(path, text)),
            }
        }
        let removals = before.keys().filter(|path| !after.contains_key(*path)).map(|path| format!("rm {path}; "));
        let finish = removals.collect::<String>() + "git add -A; git commit -q --allow-empty -m Change";
        match prompt {
            Some(prompt) => run(&self.jar, &prompt, calls.into_iter().chain([bash(&finish)])),
            None => shell(&self.jar, &finish),
        }
        self.commits += 1;
    }

    fn work_on(&mut self, part: usize) {
        self.commit(|story| {
            let path = story.path();
            story.develop(&path, part);
        });
    }

    /// A branch and the main line both go on, and an agent or a person brings them together.
    fn branch(&mut self) {
        let base = self.files.clone();
        shell(&self.jar, "git checkout -qB feature");
        for _ in 0..2 + self.below(3) {
            self.work_on(0);
        }
        let feature = std::mem::replace(&mut self.files, base);
        shell(&self.jar, "git checkout -q main");
        for _ in 0..1 + self.below(3) {
            self.work_on(2);
        }
        let line = self.pick(&[
            "git rebase -q main feature && git checkout -q main && git merge -q feature",
            "git merge -q --squash feature && git commit -q --allow-empty -m Squash",
            "git merge -q --no-edit feature",
        ]);
        if self.below(2) == 0 {
            run(&self.jar, "integrate", [bash(line)]);
        } else {
            shell(&self.jar, line);
        }
        for (path, File { parts: [first, ..], .. }) in feature {
            self.files.get_mut(&path).unwrap().parts[0] = first;
        }
    }

    fn step(&mut self) {
        match self.below(20) {
            0..=3 => self.branch(),
            4..=6 => self.commit(|story| {
                for _ in 0..3 {
                    let (path, style) = (story.path(), story.style());
                    story.files.get_mut(&path).unwrap().style = style;
                }
            }),
            7..=8 => self.commit(|story| {
                let path = story.path();
                story.develop(&path, 0);
                let renamed = story.files.remove(&path).unwrap();
                story.add_file(renamed);
            }),
            9..=10 => self.commit(Self::create),
            choice => self.work_on(choice % 2 * 2),
        }
    }
}

#[test]
fn nearly_every_surviving_line_has_its_own_prompt() {
    let seed = std::env::var("JAR_TEST_FIRST_SEED").map_or(0, |seed| seed.parse().unwrap());
    let (commits, least_lines) = sized((40, 80), (200, 500));
    let mut story = Story { jar: Recording::new(), dice: seed, files: Files::new(), prompts: Vec::new(), commits: 0 };
    story.jar.git(&["init"]);
    story.commit(|story| {
        for _ in 0..4 {
            story.create();
        }
    });
    while story.commits < commits {
        story.step();
    }
    let (mut of_agents, mut right, mut wrong, mut misses) = (0, 0, 0, String::new());
    for (path, file) in &story.files {
        assert_eq!(story.jar.read(path), file.text(), "git and the model disagree on {path}");
        for (line, (text, author)) in blamed(&story.jar, &[path]).iter().zip(file.lines()) {
            let (found, truth) = (line["prompt"].as_str(), story.prompts[author].as_deref());
            of_agents += usize::from(truth.is_some());
            right += usize::from(truth.is_some() && found == truth);
            // A person's line that is given a prompt counts too.
            wrong += usize::from(found.is_some() && found != truth);
            if found != truth {
                misses += &format!("{path}:{}: {found:?} for {truth:?}: {text}", line["line"]);
            }
        }
    }
    println!(
        "{misses}seed {seed}: of {of_agents} lines by agents, {right} are right; {wrong} lines have a wrong prompt"
    );
    assert!(of_agents > least_lines && right * 100 >= of_agents * 98 && wrong * 200 < of_agents);
}
