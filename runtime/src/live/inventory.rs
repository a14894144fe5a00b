//! All of the user's set-up that jar has found, for `/status` and `jar doctor`.

use jar_describe::inventory::Entry;

use crate::{ModelClient, Servers, Workplace};

/// In the order of their kinds. A rule or a hook may spell out a key, which is masked.
pub fn take(place: &Workplace, models: &dyn ModelClient, servers: &Servers) -> Vec<Entry> {
    let mut entries = place.config.inventory.clone();
    entries.extend(super::instructions::inventory(place, models));
    entries.extend(servers.mcp(place).iter().flat_map(crate::tools::mcp::Server::inventory));
    entries.sort_by_key(|entry| entry.kind);
    entries.dedup();
    let masked = |text: &str| place.secrets.scrub(text).into_owned();
    for entry in &mut entries {
        entry.name = masked(&entry.name);
        entry.left_out = entry.left_out.as_deref().map(masked);
    }
    entries
}
