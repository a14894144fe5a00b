//! Loads sessions, drives the live loop and performs effects.
