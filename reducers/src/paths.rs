//! Paths as text, without asking the file system.

/// One spelling for a path: without `.` and `..`, and relative where it lies under `directory`.
pub fn relative_to(directory: &str, path: &str) -> String {
    let (whole, top) = (absolute(directory, path), absolute("/", directory));
    match whole.strip_prefix(top.trim_end_matches('/')) {
        Some("") => String::new(),
        Some(inside) if inside.starts_with('/') => inside[1..].to_owned(),
        _ => whole,
    }
}

/// Without `.` and `..`. A relative path starts at `directory`.
pub(crate) fn absolute(directory: &str, path: &str) -> String {
    // Each call that runs asks this of every writable directory, and those are nearly always plain already.
    if is_plain(path) {
        return path.to_owned();
    }
    let start = if path.starts_with('/') { "" } else { directory };
    let mut whole = String::with_capacity(start.len() + path.len() + 2);
    for part in start.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => whole.truncate(whole.rfind('/').unwrap_or(0)),
            _ => whole.extend(["/", part]),
        }
    }
    if whole.is_empty() { "/".into() } else { whole }
}

/// Whether it is absolute, and no part of it is empty, `.` or `..`.
fn is_plain(path: &str) -> bool {
    let [b'/', parts @ ..] = path.as_bytes() else { return false };
    parts.split(|byte| *byte == b'/').all(|part| !matches!(part, [] | [b'.'] | [b'.', b'.']))
}

/// Like [`absolute`], for a path as a tool takes it, which may begin with `~`.
pub(crate) fn expanded(directory: &str, home: Option<&str>, path: &str) -> String {
    match (path.strip_prefix('~'), home) {
        (Some(rest), Some(home)) if rest.is_empty() || rest.starts_with('/') => absolute("/", &[home, rest].concat()),
        _ => absolute(directory, path),
    }
}

/// Whether a file's name marks it as an env or key file, whose content is never sent or exported unasked.
pub fn may_hold_secrets(path: &str) -> bool {
    const NAMES: &str = ".envrc .netrc .npmrc .pypirc .pgpass .git-credentials credentials credentials.json \
        id_rsa id_dsa id_ecdsa id_ed25519";
    const EXTENSIONS: &str = "env pem key p12 pfx ppk jks keystore tfvars";
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_in = |list: &str, word: &str| list.split_whitespace().any(|listed| listed == word);
    is_in(NAMES, &name) || is_in(EXTENSIONS, extension) || (name.starts_with(".env.") && !is_env_template(path))
}

/// Whether a file is one that people copy to make their `.env`.
pub fn is_env_template(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    name.starts_with(".env.") && [".example", ".sample", ".template", ".dist"].iter().any(|end| name.ends_with(end))
}

#[cfg(test)]
mod tests {
    use super::{absolute, relative_to};

    #[test]
    fn env_and_key_files_are_known_by_name() {
        assert!(
            [".env", "app/.env.local", "prod.env", "tls/Server.PEM", "id_rsa"].into_iter().all(super::may_hold_secrets)
        );
        assert!(!["environment.rs", "src/key.rs", "monkey"].into_iter().any(super::may_hold_secrets));
    }

    #[test]
    fn every_spelling_of_a_path_is_one_path() {
        for path in ["src/a.py", "./src/a.py", "/p/src/a.py", "src/../src//a.py", "../p/src/a.py"] {
            assert_eq!(relative_to("/p", path), "src/a.py");
        }
        assert_eq!(relative_to("/p", "../pp/a.py"), "/pp/a.py");
    }

    #[test]
    fn the_top_and_the_directory_itself_have_one_spelling_too() {
        for (path, whole) in [("/", "/"), ("../../..", "/"), ("/a/", "/a"), ("/a/./.b", "/a/.b"), ("", "/p/q")] {
            assert_eq!(absolute("/p/q/", path), whole);
        }
        for (directory, path, spelt) in [("/", "/", ""), ("/", "/a", "a"), ("/p/", ".", ""), ("/p", "..", "/")] {
            assert_eq!(relative_to(directory, path), spelt);
        }
    }
}
