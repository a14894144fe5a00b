use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::RelPath;

#[test]
fn only_awkward_names_are_quoted() {
    let text = |bytes: &[u8]| RelPath::from_bytes(bytes).unwrap().to_string();
    assert_eq!(text("src/é \"a\"\\b.rs".as_bytes()), "src/é \"a\"\\b.rs");
    assert_eq!(text(b"caf\xe9"), r#""caf\351""#);
    assert_eq!(text(b"a\n\x1b"), r#""a\n\033""#);
    assert_eq!(text(b"\"a\""), r#""\"a\"""#);
    assert_eq!(text(b""), ".");
}

#[test]
fn a_path_cannot_leave_the_project() {
    for text in ["/etc", "../a", "a/../b", "a//b", "a/", "./a", r#""\056\056/a""#, r#""a\000""#, "\"open", "\"a\"b"] {
        assert!(text.parse::<RelPath>().is_err(), "{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_string_form_is_lossless(bytes in prop::collection::vec(prop_oneof![1u8.., Just(b'"'), Just(b'\\')], 0..8)) {
        if let Ok(path) = RelPath::from_bytes(&bytes) {
            prop_assert_eq!(path.to_string().parse::<RelPath>().unwrap(), path);
        }
    }
}
