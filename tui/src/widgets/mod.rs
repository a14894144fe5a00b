//! Pieces that several views share.

pub(crate) mod frame;
pub(crate) mod text;
