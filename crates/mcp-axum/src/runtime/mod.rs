//! What an endpoint owns that knows no handler.

mod hub;
pub(crate) mod presence;
mod quota;
mod seal;
mod transacting;

use std::fmt;
use std::sync::Arc;

pub use hub::SignalWatch;
pub(crate) use hub::{Audience, Hub, Topic, Watch};
pub use presence::Lease;
use presence::Presence;
pub use quota::Permit;
use quota::Quotas;
pub(crate) use seal::Sealer;
pub use seal::SealingKey;
use transacting::Transacting;
pub(crate) use transacting::Turn;

use crate::config::Settings;
use crate::store::Store;

pub(crate) struct Runtime {
    pub(crate) settings: Settings,
    /// The `serverInfo` member of every result's `_meta`, as JSON text.
    pub(crate) server_info: String,
    pub(crate) quotas: Arc<Quotas>,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) hub: Hub,
    pub(crate) sealer: Sealer,
    pub(crate) presence: Presence,
    pub(crate) transacting: Transacting,
}

impl Runtime {
    pub(crate) fn new(
        settings: Settings,
        server_info: String,
        store: Arc<dyn Store>,
        sealer: Sealer,
    ) -> Arc<Self> {
        Arc::new(Self {
            quotas: Arc::new(Quotas::new(&settings.limits, settings.policy)),
            hub: Hub::new(store.bus()),
            settings,
            server_info,
            store,
            sealer,
            presence: Presence::default(),
            transacting: Transacting::default(),
        })
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.settings.fmt(f)
    }
}
