//! What an endpoint owns that knows no handler.

mod grants;
mod hub;
mod issuers;
mod presence;
mod queue;
mod quota;
mod recovery;
mod revocations;
mod seal;
mod tenant_names;
mod transacting;
mod usage;

use std::any::Any;
use std::fmt;
use std::sync::{Arc, Weak};

use grants::PolledGrants;
pub use hub::SignalWatch;
pub(crate) use hub::{Audience, Hub, Topic, Watch};
use issuers::Issuers;
use parking_lot::RwLock;
pub use presence::Lease;
use presence::Presence;
use queue::Queue;
pub(crate) use queue::Seat;
pub use quota::Permit;
pub(crate) use quota::{Quotas, TOKEN_BYTES};
use recovery::Pace;
pub(crate) use recovery::{LastWrite, WORTH_KEEPING, keep_trying, patiently};
use revocations::Revocations;
pub(crate) use seal::Sealer;
pub use seal::SealingKey;
use tenant_names::TenantNames;
use tokio::sync::watch;
use transacting::Transacting;
pub(crate) use transacting::Turn;
use usage::Usage;
pub(crate) use usage::{Account, Charge};

use crate::auth::AnyVerifier;
use crate::config::Settings;
use crate::store::{Bus, SharedQuotas, Store};

/// What an endpoint may have in common with other instances.
pub(crate) struct Backends {
    pub(crate) store: Arc<dyn Store>,
    /// In place of the store's own.
    pub(crate) bus: Option<Arc<dyn Bus>>,
    pub(crate) quotas: Option<Arc<dyn SharedQuotas>>,
}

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
    revocations: Revocations,
    grants: PolledGrants,
    issuers: Issuers,
    verifier: Option<Arc<dyn AnyVerifier>>,
    pub(crate) tenant_names: TenantNames,
    /// For a store that says how many transactions it runs at once.
    pub(crate) queue: Option<Arc<Queue>>,
    pub(crate) usage: Arc<Usage>,
    pub(crate) pace: Pace,
    /// What plugins have registered. Their own handlers keep it alive.
    pub(crate) plugin_states: RwLock<Vec<Weak<dyn Any + Send + Sync>>>,
    /// Background work that has something to save at a shutdown holds a receiver.
    pub(crate) winding_up: watch::Sender<()>,
}

impl Runtime {
    pub(crate) fn new(
        settings: Settings,
        server_info: String,
        Backends { store, bus, quotas }: Backends,
        sealer: Sealer,
        verifier: Option<Arc<dyn AnyVerifier>>,
    ) -> Arc<Self> {
        Arc::new(Self {
            quotas: Arc::new(Quotas::new(&settings.limits, settings.policy, quotas)),
            hub: Hub::new(bus.or_else(|| store.bus())),
            queue: (store.capacity().transactions).map(|seats| Queue::new(seats, settings.policy)),
            usage: Usage::new(&settings, store.clone()),
            pace: Pace::default(),
            plugin_states: RwLock::default(),
            winding_up: watch::Sender::new(()),
            settings,
            server_info,
            store,
            sealer,
            presence: Presence::default(),
            transacting: Transacting::default(),
            revocations: Revocations::default(),
            grants: PolledGrants::default(),
            issuers: Issuers::new(verifier.iter().flat_map(|it| it.issuers()).collect()),
            verifier,
            tenant_names: TenantNames::default(),
        })
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.settings.fmt(f)
    }
}
