//! docs/tour.md, as one shell script in a fresh home with no model.

use std::fs;

use super::pages::Page;
use super::stage::put_jar_on_path;
use crate::recording::paths_under;
use crate::sandbox::sandbox;

/// What each block prints, as the prose around it says.
const PRINTED: [&[&str]; 13] = [
    &["Try next"],
    &["tidy", "mend"],
    &["not tested since"],
    &["Tidy the loop."],
    &["wrong again"],
    &["The first bad change", "sed ", "Tidy the loop.", "+  sum=$((n))"],
    &["sum=$((sum + n))", "sum=$((n))", "Mend it."],
    &["the bug is back"],
    &["\nok\n"],
    &[],
    &["the last turn never ran the test"],
    &["tidy.replay: ok"],
    &[],
];
const BETWEEN_BLOCKS: &str = "NEXT-BLOCK";

#[test]
fn the_tour_goes_as_it_is_told() {
    let mut jar = sandbox();
    put_jar_on_path(&mut jar);
    let blocks = Page::read("docs/tour.md").blocks.into_iter().filter(|block| block.language == "sh");
    let script = Vec::from_iter(blocks.map(|block| block.text)).join(&format!("echo {BETWEEN_BLOCKS}\n"));
    let printed = jar.start(jar.program("sh").args(["-ec", &script])).wait().success().stdout();
    let parts = Vec::from_iter(printed.split(BETWEEN_BLOCKS));
    assert_eq!(parts.len(), PRINTED.len());
    for (part, texts) in parts.iter().zip(PRINTED) {
        assert!(texts.iter().all(|text| part.contains(text)), "{texts:?} should be in:\n{part}");
    }
    assert!(!jar.jar_home().exists() && paths_under(&jar.home()).is_empty());
    assert_eq!(fs::read_dir(jar.tmp()).unwrap().count(), 0);
}
