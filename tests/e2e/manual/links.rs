//! The manual's shape: its links, its tables of contents, and the pages that the source names.

use std::fs;
use std::path::Path;

use super::pages::Page;
use crate::recording::paths_under;
use crate::repository::root;

const MOST_TOP_PAGES: usize = 16;

fn targets(page: &Page) -> Vec<String> {
    let outside_code = |paragraph: &str| paragraph.split('`').step_by(2).collect::<String>();
    let prose: String = page.prose.split("\n\n").map(outside_code).collect();
    prose.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0.to_owned())).collect()
}

/// As GitHub names them.
fn anchors(page: &Page) -> Vec<String> {
    let headings = page.prose.lines().filter_map(|line| line.strip_prefix('#'));
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.chars().filter(|c| c.is_alphanumeric() || "-_".contains(*c)).collect()
    };
    headings.map(anchor).collect()
}

#[test]
fn every_link_leads_to_a_file_and_its_heading() {
    let (mut broken, mut checked) = (Vec::new(), 0);
    for page in Page::all().into_iter().chain([Page::read("CHANGELOG.md")]) {
        for target in targets(&page).iter().filter(|target| !target.contains("://")) {
            let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
            let own = root().join(&page.path);
            let path = if file.is_empty() { own } else { own.with_file_name(file) };
            let has_anchor = || anchors(&Page::read(path.to_str().unwrap())).iter().any(|it| it == anchor);
            if !(path.exists() && (anchor.is_empty() || has_anchor())) {
                broken.push(format!("{}: {target}", page.path));
            }
            checked += 1;
        }
    }
    assert!(broken.is_empty() && checked > 50, "of {checked} links, these are broken: {broken:#?}");
}

fn pages_in(directory: &str) -> Vec<String> {
    let paths = Page::all().into_iter().map(|page| page.path);
    paths.filter(|path| Path::new(path).parent() == Some(Path::new(directory))).collect()
}

#[test]
fn the_manual_is_a_few_pages_and_two_folders() {
    let top = pages_in("docs");
    assert!((1..=MOST_TOP_PAGES).contains(&top.len()), "extend a guide, or write in docs/reference: {top:?}");
    let placed = top.len() + pages_in("docs/reference").len() + pages_in("docs/dev").len();
    assert_eq!(placed + 1, Page::all().len(), "only the README lies elsewhere");
}

#[test]
fn each_folder_has_a_readme_that_leads_to_every_page() {
    for (directory, home) in [("docs", ""), ("docs/reference", "docs/reference/"), ("docs/dev", "docs/dev/")] {
        let contents = format!("{home}README.md");
        let linked = Vec::from_iter(targets(&Page::read(&contents)).iter().map(|target| format!("{home}{target}")));
        let mut missing = pages_in(directory);
        missing.retain(|path| *path != contents && !linked.contains(path));
        assert!(missing.is_empty(), "give these a row in {contents}: {missing:?}");
    }
}

/// Each `docs/PAGE.md` in `text`, with its anchor or else an empty one.
fn pages_named(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"/-_.#".contains(c));
    let named = words.filter_map(|word| Some(word[word.find("docs/")?..].trim_end_matches('.')));
    named.map(|name| name.split_once('#').unwrap_or((name, ""))).filter(|(path, _)| path.ends_with(".md"))
}

#[test]
fn every_page_that_the_source_names_exists() {
    let tops = fs::read_dir(root()).unwrap().map(|entry| entry.unwrap().path());
    let mut files = Vec::from_iter(tops.flat_map(|top| paths_under(&top.join("src"))));
    files.extend(["src", "benches", "scripts", ".ci", ".github"].iter().flat_map(|top| paths_under(&root().join(top))));
    files.extend(["Cargo.toml", "deny.toml", "fuzz/README.md"].map(|name| root().join(name)));
    // Tests make up projects that have docs of their own.
    files.retain(|path| !path.strip_prefix(root()).unwrap().to_string_lossy().contains("tests"));
    let (mut broken, mut checked) = (Vec::new(), 0);
    for file in files {
        for (path, anchor) in pages_named(&fs::read_to_string(&file).unwrap_or_default()) {
            let has_anchor = || anchor.is_empty() || anchors(&Page::read(path)).iter().any(|it| it == anchor);
            if !(root().join(path).exists() && has_anchor()) {
                broken.push(format!("{}: {path} {anchor}", file.display()));
            }
            checked += 1;
        }
    }
    assert!(broken.is_empty() && checked > 10, "of {checked} pages, these are missing: {broken:#?}");
}
