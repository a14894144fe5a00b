//! The providers of this machine: what they offer, and the endpoint and key of each.

pub(crate) mod catalog;
pub mod chatgpt;
pub(crate) mod consult;
pub(crate) mod exchange;
pub mod gateway;
mod http;
pub mod images;
mod keys;
mod learned;
pub mod providers;
pub mod setup;
pub mod starter;
pub mod trial;

use std::sync::Arc;

pub use catalog::Prices;
pub(crate) use http::HttpModels;
use jar_events::models::ModelId;
use jar_events::repair::Repair;
use jar_events::routing::Catalog;
use jar_events::settings::Settings;
use jar_reducers::rules::routing::slot::Slot;

use crate::Cancel;
use crate::models::providers::{Delta, Reply};

/// Sends requests. The demo puts a script here.
pub trait ModelClient: Send + Sync {
    /// The providers, with the models that the settings and `specs` can reach. It runs no key command,
    /// and may ask the servers that they lead to for their lists.
    fn catalog(&self, specs: &[&str]) -> Catalog;

    /// The catalog for listings: what every slot, the settings and `spec` can reach.
    fn catalog_with_slots(&self, spec: Option<&str>) -> Catalog {
        let slots: Vec<_> = Slot::all().map(|slot| slot.to_string()).collect();
        self.catalog(&slots.iter().map(String::as_str).chain(spec).collect::<Vec<_>>())
    }

    fn send(&self, model: &ModelId, body: Vec<u8>, cancel: &Cancel, on_delta: &mut dyn FnMut(Delta<'_>)) -> Reply;

    /// Keeps for later sessions the repairs that have made `model` answer.
    fn remember(&self, _model: &ModelId, _repairs: &[Repair]) {}

    /// A client for these settings, if they matter to it.
    fn with_settings(&self, _settings: &Settings) -> Option<Arc<dyn ModelClient>> {
        None
    }
}

fn now_seconds() -> i64 {
    jiff::Timestamp::now().as_second()
}
