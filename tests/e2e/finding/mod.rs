//! Finding things in the history, and reading them.

mod glance;
mod index;
mod page;
mod serve;
