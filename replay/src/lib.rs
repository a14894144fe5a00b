//! Reads recorded sessions: timelines, checks and reports.
