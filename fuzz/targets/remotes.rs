#![no_main]

jar_fuzz::entry!(REMOTES);
