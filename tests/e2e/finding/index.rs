//! Ranked search, and the index behind it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use jar_hash::Hash;
use jar_journal::Store;
use jar_reducers::state::alias::alias;
use jar_replay::search::{Query, search};
use jar_session::Session;
use jar_testkit::Reply;
use serde_json::{Value, json};

use crate::recording::{Recording, bash, done, paths_under};

/// Imports a session of Pi for each day in June 2026, with these prompts. Returns their ids.
fn import<const N: usize>(jar: &Recording, sessions: [(u8, &[&str]); N]) -> [String; N] {
    for (day, prompts) in sessions {
        let timestamp = format!("2026-06-{day:02}T12:00:00Z");
        let header = json!({"type": "session", "version": 3, "id": format!("s{day}"), "cwd": jar.project(), "timestamp": timestamp});
        let mut lines = format!("{header}\n");
        for (number, text) in prompts.iter().enumerate() {
            let parent = number.checked_sub(1).map(|before| format!("m{before}"));
            let message = json!({"role": "user", "content": text});
            let entry = json!({"type": "message", "id": format!("m{number}"), "parentId": parent, "timestamp": timestamp, "message": message});
            lines += &format!("{entry}\n");
        }
        jar.write(jar.tmp().join(format!("{day:02}.jsonl")), lines);
    }
    let files = sessions.map(|(day, _)| jar.tmp().join(format!("{day:02}.jsonl")).to_str().unwrap().to_owned());
    let args = Vec::from_iter(["import", "--json"].into_iter().chain(files.iter().map(String::as_str)));
    let reports = jar.jar(&args).success().json_lines();
    std::array::from_fn(|at| reports[at]["sessions"][0].as_str().unwrap().to_owned())
}

fn found(jar: &Recording, args: &[&str], key: &str) -> Vec<String> {
    let hits = jar.jar(&[&["search", "--json"], args].concat()).success().json();
    hits.as_array().unwrap().iter().map(|hit: &Value| hit[key].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_text_is_found_as_people_would_ask_for_it() {
    let jar = Recording::new();
    let texts = [
        "the database migrations failed on a locked table",
        "parseHTTPHeader, max_retry_after in src/net/client.rs",
        "请修复数据库连接。データベースが遅い",
        "we are copying the logo, and hoping",
        "a table of the headers that clients retry",
        "le Café de la Straße",
        "my resume, and a naive guess",
    ];
    import(&jar, [(1, &texts)]);
    for (query, text) in [
        ("migration", 0),
        ("migrati*", 0),
        ("what went wrong with the migration last week?", 0),
        ("\"locked table\" logo", 0),
        ("http", 1),
        ("parse_http_header", 1),
        ("PARSEHTTPHEADER", 1),
        ("parseHt*", 1),
        ("retryAfter", 1),
        ("net/client.rs", 1),
        ("数据库", 2),
        ("为什么数据库连不上", 2),
        ("ベース", 2),
        ("copies", 3),
        ("hope", 3),
        ("we are", 3),
        ("client table", 4),
        ("cafe", 5),
        ("CAFÉS", 5),
        ("strasse", 5),
        ("naïve", 6),
    ] {
        assert_eq!(found(&jar, &[query, "--limit", "1"], "snippet"), [texts[text]], "{query}");
    }
    for nothing in [
        &["\"table locked\""][..],
        &["migr"],
        &["the zebra"],
        &["--exact", "migration"],
        &["--exact", "http"],
        &["--exact", "cafe"],
    ] {
        assert_eq!(found(&jar, nothing, "snippet"), [""; 0], "{nothing:?}");
    }
    jar.jar(&["search", "migr"]).success().stderr_has("end it with *");
    jar.jar(&["search", &"word ".repeat(500)]).exits(2).stderr_has("longer than 2048 bytes");
}

#[test]
fn parts_of_an_identifier_are_found_together_in_any_case() {
    let jar = Recording::new();
    let texts = ["ConnectionResetError in getUserName, OpenAIClient", "nameOfUser, userFullName, openDoor"];
    import(&jar, [(1, &texts)]);
    for query in ["OpenAI", "openai", "OPENAI", "username", "usErname", "connectionreset", "reseterror", "aiclient"] {
        assert_eq!(found(&jar, &[query], "snippet"), [texts[0]], "{query}");
    }
    for nothing in [&["sername"][..], &["nameuser"], &["errorin"], &["--exact", "openai"]] {
        assert_eq!(found(&jar, nothing, "snippet"), [""; 0], "{nothing:?}");
    }
}

#[test]
fn a_phrase_is_found_among_many_texts_that_have_its_words() {
    let jar = Recording::new();
    let text = |number| match number {
        0 | 127 | 128 | 299 => format!("{}let mut n{number}", "mut or let or ".repeat(number % 7)),
        _ if number % 3 == 0 => "let it be".to_owned(),
        _ => "mut let or ".repeat(1 + number % 5),
    };
    let texts = Vec::from_iter((0..300_usize).map(text));
    import(&jar, [(1, &Vec::from_iter(texts.iter().map(String::as_str))[..])]);
    let hits = found(&jar, &["--exact", "\"let mut\""], "snippet");
    assert_eq!(Vec::from_iter(hits.iter().filter_map(|hit| hit.rsplit(' ').next())), ["n299", "n128", "n127", "n0"]);
}

#[test]
fn coloured_output_is_found_and_shown_without_its_escapes() {
    let jar = Recording::new();
    let text = "\x1b[31merror\x1b[0m: \x1b[1mconnection\x1b[0m refused\rFAILED";
    import(&jar, [(1, &[text])]);
    for args in [&["error"][..], &["\"connection refused\""], &["--exact", "FAILED"]] {
        assert_eq!(found(&jar, args, "snippet"), ["error: connection refused FAILED"], "{args:?}");
    }
    assert_eq!(found(&jar, &["31merror"], "snippet"), [""; 0]);
}

#[test]
fn the_best_comes_first_then_the_newest_and_no_session_fills_the_page() {
    let jar = Recording::new();
    let [best, old, new, loud] = import(
        &jar,
        [(1, &["flaky timeout"]), (2, &["a timeout"]), (20, &["a timeout"]), (21, &["timeout, timeout"; 9])],
    );
    assert_eq!(found(&jar, &["flaky", "timeout"], "session")[0], best);
    let page = found(&jar, &["timeout", "--limit", "6"], "session");
    let places = |id: &String| Vec::from_iter((0..6).filter(|at| page[*at] == *id));
    assert_eq!(places(&loud).len(), 3);
    assert!(places(&new)[0] < places(&old)[0], "{page:?}");
    assert_eq!(found(&jar, &["timeout"], "session").len(), 12);
    assert_eq!(found(&jar, &["--exact", "timeout"], "session")[8..], [loud, new, old, best]);
}

#[test]
fn the_diff_of_a_command_a_note_and_a_name_are_found() {
    let jar = Recording::new();
    jar.write("pond.txt", "heron\nnewt\n");
    let write = Reply::calling("write", json!({"path": "bank.txt", "content": "otter"}));
    jar.play(&["go"], [bash("sed -i 's/he/i/' pond.txt; echo KEY=ekans | rev > .env"), write, done()]).success();
    jar.jar(&["note", "1@2", "zebra crossing"]).success();
    assert_eq!(found(&jar, &["heron"], "snippet"), [".env pond.txt -heron +iron"]);
    jar.jar(&["rename", "1", "wetland"]).success();
    for (query, kinds) in [
        ("iron", &["snapshot"][..]),
        ("otter", &["tool_call"]),
        ("zebras", &["note"]),
        ("wetlands", &["title"]),
        (&alias(&jar.id()), &["title"]),
        ("newt", &[]),
        ("snake", &[]),
    ] {
        assert_eq!(found(&jar, &[query], "kind"), kinds, "{query}");
    }
}

#[test]
fn no_answer_depends_on_how_the_index_came_about_or_on_who_else_is_at_it() {
    let jar = Recording::new();
    import(&jar, [(1, &["kettle and pot", "pot"]), (2, &["kettle"])]);
    let question = ["search", "--json", "kettle pots"];
    jar.jar(&question).success();
    import(&jar, [(1, &["kettle and pot", "pot", "a pot, a kettle"]), (3, &["pots"])]);
    let expected = jar.jar(&question).success().stdout();
    assert_eq!(expected.matches("\"snippet\"").count(), 5);
    let index = jar.jar_home().join("cache/index");
    assert!(paths_under(&index).iter().all(|path| path.metadata().unwrap().permissions().mode() & 0o077 == 0));
    fs::remove_dir_all(&index).unwrap();
    for search in [(); 4].map(|()| jar.spawn(&question)) {
        assert_eq!(search.wait().success().stdout(), expected);
    }
    // Nothing can be stored where a file has the place of the directory.
    fs::remove_dir_all(&index).unwrap();
    fs::write(&index, "").unwrap();
    assert_eq!(jar.jar(&question).success().stdout(), expected);
}

#[test]
fn the_text_of_a_removed_session_leaves_the_files_of_the_index_at_once() {
    let jar = Recording::new();
    let [kept] = import(&jar, [(1, &["kettle"])]);
    let shards = || {
        let files = paths_under(&jar.jar_home().join("cache/index/text")).into_iter();
        Vec::from_iter(files.filter(|path| path.is_file() && !path.ends_with("lock") && !path.ends_with("manifest")))
    };
    assert_eq!(found(&jar, &["kettle"], "session"), [kept.as_str()]);
    let before = shards();
    let [removed] = import(&jar, [(2, &["kettle swordfish"])]);
    assert_eq!((found(&jar, &["swordfish"], "session").len(), shards().len()), (1, 2));
    jar.jar(&["rm", &removed, "--yes"]).success();
    assert_eq!(shards(), before);
    assert_eq!((found(&jar, &["kettle swordfish"], "session"), shards()), (vec![kept], before));
    jar.jar(&["rm", "--undo", &removed]).success();
    assert_eq!(found(&jar, &["swordfish"], "session"), [removed]);
}

#[test]
fn a_view_decides_what_is_found_and_shown() {
    let (jar, secret) = (Recording::new(), "the kettle hides a swordfish");
    import(&jar, [(1, &[secret]), (2, &["a plain kettle"])]);
    let snippets = |text: &str, has_view: bool| {
        let mut query = Query::parse(text).unwrap();
        if has_view {
            query.view = Some(Arc::new(move |session: Session| {
                let replaced = (Hash::of(secret.as_bytes()), "the kettle hides it".as_bytes().into());
                Ok(session.history().with_replacements([replaced].into()).into())
            }));
        }
        let hits = search(&Store::open(jar.jar_home()), &query, |_| true, 10).unwrap().hits;
        Vec::from_iter(hits.into_iter().map(|hit| hit.snippet))
    };
    assert_eq!(snippets("kettle swordfish", false)[0], secret);
    assert_eq!(snippets("swordfish", true), [""; 0]);
    assert_eq!(snippets("kettle swordfish", true), ["a plain kettle", "the kettle hides it"]);
}
