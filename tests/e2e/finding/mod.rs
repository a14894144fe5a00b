//! Finding things in the history, and reading them.

pub(crate) mod glance;
mod index;
mod page;
mod serve;
