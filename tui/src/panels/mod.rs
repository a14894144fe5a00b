//! Views that open over the screen, and take the keyboard until they close.

pub(crate) mod perf;
pub(crate) mod status;
