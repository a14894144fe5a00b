//! The local time zone.

use std::env;
use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;

use super::read_regular;

const SYSTEM_ZONE: &str = "/etc/localtime";
const DATABASE: &str = "/usr/share/zoneinfo";
/// The largest in the database has 4 KB.
const MAX_ZONE_BYTES: u64 = 64 << 10;

/// Like [`TimeZone::system`], which first lists the database's twenty directories. This reads the zone's one file.
pub(crate) fn local_zone() -> TimeZone {
    let database = env::var_os("TZDIR").map_or(DATABASE.into(), PathBuf::from);
    let file = env::var_os("TZ").map_or(SYSTEM_ZONE.into(), |name| database.join(name));
    // `TZ` may also hold a rule, or a name in other capitals.
    read_zone(&file).unwrap_or_else(TimeZone::system)
}

fn read_zone(file: &Path) -> Option<TimeZone> {
    TimeZone::tzif("local", &read_regular(file, MAX_ZONE_BYTES).ok()?).ok()
}
