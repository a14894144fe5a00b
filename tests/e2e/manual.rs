//! The manual is true: its examples run, its settings load, and its links lead somewhere.

mod demo;
mod examples;
mod help;
mod links;
mod pages;
mod stage;
mod tour;
