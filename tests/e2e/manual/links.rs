//! Links between pages, and the README's table of them.

use super::pages::Page;
use crate::repository::root;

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
    for page in Page::all() {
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

#[test]
fn the_readme_leads_to_every_page() {
    let linked = targets(&Page::read("README.md"));
    let mut missing: Vec<_> = Page::all().into_iter().map(|page| page.path).collect();
    missing.retain(|path| path != "README.md" && !linked.contains(path));
    assert!(missing.is_empty(), "give these a row in the README: {missing:?}");
}
