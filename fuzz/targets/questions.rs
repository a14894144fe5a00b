#![no_main]

jar_fuzz::entry!(QUESTIONS);
