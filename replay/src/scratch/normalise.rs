//! Removes from output what differs between any two runs: paths, times, durations and what `ls -l` tells of a copy.

use std::sync::LazyLock;

use regex::Regex;

const MONTH: &str = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)";

static VARYING: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    let clock = r"[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?";
    // All but the size of a file, and its name.
    let long_entry = r"(?m)^([-l])[-rwxsStT]{9}[.@+]? +[0-9]+ +\S+ +\S+ +(\S+) +";
    let long_directory = r"(?m)^d[-rwxsStT]{9}[.@+]? +[0-9]+ +\S+ +\S+ +\S+ +";
    let long_date = format!(r"(?:{MONTH} +[0-9]{{1,2}} +(?:[0-9]{{4}}|{clock}) +)?");
    let patterns = [
        (format!("{long_entry}{long_date}"), "$1 $2 "),
        (format!("{long_directory}{long_date}"), "d "),
        (r"(?m)^total [0-9.]+[KMG]?\n([-ld] )".into(), "$1"),
        (r"(?:/tmp|/var/tmp|/var/folders)/[^\s'`\x22:,)]+".into(), "<temporary>"),
        (format!(r"\b[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}(?:[T ]{clock}(?:Z| ?[+-][0-9]{{2}}:?[0-9]{{2}})?)?"), "<time>"),
        (
            format!(
                r"\b(?:[A-Z][a-z]{{2}} )?{MONTH} +[0-9]{{1,2}} +{clock}(?: [AP]M)?(?:(?: [A-Z]{{3,5}})? [0-9]{{4}})?"
            ),
            "<time>",
        ),
        (r"\b[0-9]{2}:[0-9]{2}:[0-9]{2}(?:[.,][0-9]+)?\b".into(), "<time>"),
        (
            r"\b(?:[0-9]+[hm] ?)*[0-9]+(?:\.[0-9]+)? ?(?:[nuµm]?s|secs?|(?:milli)?seconds?|mins?|minutes?)\b".into(),
            "<duration>",
        ),
    ];
    patterns.map(|(pattern, name): (String, _)| (Regex::new(&pattern).expect("the patterns are valid"), name)).into()
});

/// `places` are directories, each with the name that stands for it.
pub fn normalise(output: &str, places: &[(String, &str)]) -> String {
    let named =
        places.iter().fold(format!("{}\n", output.trim_end()), |text, (path, name)| replace_path(&text, path, name));
    VARYING.iter().fold(named, |text, (pattern, name)| pattern.replace_all(&text, *name).into_owned())
}

/// Replaces `/app` in `/app/a`, and neither in `/apple` nor in `src/app`.
pub(crate) fn replace_path(text: &str, path: &str, with: &str) -> String {
    let is_in_name = |c: char| c.is_alphanumeric() || "-_".contains(c);
    let (mut replaced, mut copied) = (String::new(), 0);
    for (at, _) in text.match_indices(path).filter(|_| path.len() > 1) {
        let end = at + path.len();
        if !text[..at].ends_with(|c| is_in_name(c) || c == '.') && !text[end..].starts_with(is_in_name) {
            replaced.extend([&text[copied..at], with]);
            copied = end;
        }
    }
    replaced + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_listing_keeps_its_names_and_sizes() {
        let theirs =
            "total 8\ndrwxr-xr-x@ 3 501  staff   96 Aug 22  2020 .\n-rw-r--r--  1 501  staff  120 Aug 22  2020 a.py";
        let ours = "total 12\ndrwxrwxr-x 2 ci ci 4096 Jan  1 08:40 .\n-rw-rw-r-- 1 ci ci  120 Jan  1 08:40 a.py";
        assert_eq!([theirs, ours].map(|listing| normalise(listing, &[])), ["d .\n- 120 a.py\n"; 2]);
    }

    #[test]
    fn paths_times_and_durations_go_and_results_stay() {
        let output = "/app/a.rs:10:12 /apple src/app /tmp/x.9f: 3 passed in 1m 2.5s (40 ms) \
            at 2025-01-02T03:04:05Z, Fri Dec  5 14:42:04 UTC 2025";
        assert_eq!(
            normalise(output, &[("/app".into(), "<project>")]),
            "<project>/a.rs:10:12 /apple src/app <temporary>: 3 passed in <duration> (<duration>) at <time>, <time>\n"
        );
    }
}
