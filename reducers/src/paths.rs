//! Paths as text, without asking the file system.

/// One spelling for a path: without `.` and `..`, and relative where it lies under `directory`.
pub fn relative_to(directory: &str, path: &str) -> String {
    fn components<'a>(parts: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
        parts.fold(Vec::new(), |mut kept, part| {
            match part {
                "" | "." => {}
                ".." => drop(kept.pop()),
                _ => kept.push(part),
            }
            kept
        })
    }
    let start = if path.starts_with('/') { "" } else { directory };
    let whole = components(start.split('/').chain(path.split('/')));
    match whole.strip_prefix(&components(directory.split('/'))[..]) {
        Some(inside) => inside.join("/"),
        None => format!("/{}", whole.join("/")),
    }
}

#[cfg(test)]
mod tests {
    use super::relative_to;

    #[test]
    fn every_spelling_of_a_path_is_one_path() {
        for path in ["src/a.py", "./src/a.py", "/p/src/a.py", "src/../src//a.py", "../p/src/a.py"] {
            assert_eq!(relative_to("/p", path), "src/a.py");
        }
        assert_eq!(relative_to("/p", "../pp/a.py"), "/pp/a.py");
    }
}
