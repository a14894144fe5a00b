//! Man pages.

use std::path::Path;
use std::{fs, io};

use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

pub(super) fn write_pages(commands: &[&clap::Command], directory: &Path) -> io::Result<()> {
    fs::create_dir_all(directory)?;
    commands.iter().try_for_each(|command| {
        let man = Man::new((*command).clone().after_help(None::<&str>));
        let man = man.source(concat!("jar ", env!("CARGO_PKG_VERSION"))).manual("jar manual");
        let mut page = Vec::new();
        man.render(&mut page)?;
        page.extend(command.get_after_help().map(|text| notes(&text.to_string())).unwrap_or_default().bytes());
        fs::write(directory.join(man.get_filename()), page)
    })
}

/// The generator would run the examples together as one paragraph.
fn notes(text: &str) -> String {
    let mut roff = Roff::new();
    roff.control("SH", ["NOTES"]);
    let mut in_examples = false;
    for line in text.lines() {
        if line.starts_with(' ') != in_examples {
            in_examples = !in_examples;
            roff.control(if in_examples { "nf" } else { "fi" }, []);
        }
        match line {
            "" => roff.control("PP", []),
            _ => roff.text([roman(line)]),
        };
    }
    roff.control("fi", []).to_roff()
}
