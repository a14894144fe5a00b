//! Tests on real temporary directories and repositories.
