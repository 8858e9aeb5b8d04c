//! The services that all of an endpoint's requests share: quotas, the store, sealing and leases.

mod background;
mod grants;
mod hub;
mod issuers;
mod keys_in_transaction;
mod leases;
mod quota;
mod revocations;
mod seal;
mod store_retry;
mod tenant_names;
mod transaction_queue;
mod usage;

use std::any::Any;
use std::fmt;
use std::sync::{Arc, Weak};

pub use background::{Background, Backoff};
use futures_util::FutureExt;
use grants::PolledGrants;
pub use hub::SignalWatch;
pub(crate) use hub::{Audience, Hub, Topic, Watch};
use issuers::Issuers;
pub(crate) use keys_in_transaction::KeyGuard;
use keys_in_transaction::KeysInTransaction;
pub use leases::Lease;
use leases::Leases;
use parking_lot::RwLock;
use quota::Tenants;
pub(crate) use quota::{Bucket, LimitLookup, Quotas, Refill, TOKEN_BYTES};
pub use quota::{Permit, Tenant, TenantLimits};
use revocations::Revocations;
pub(crate) use seal::Sealer;
pub use seal::SealingKey;
pub(crate) use store_retry::{
    FinalWrite, LARGEST_RETRIED, retry_during_outage, write_until_stored,
};
use tenant_names::TenantNames;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use transaction_queue::TransactionQueue;
pub(crate) use transaction_queue::{APP_USERS, TransactionPermit};
use usage::Usage;
pub(crate) use usage::{Account, Charge};

use crate::auth::{AnyVerifier, Principal};
use crate::config::Settings;
use crate::error::Error;
use crate::operations::activity::{ActivityLog, Recorder};
use crate::operations::switches::Switchboard;
use crate::store::{Bus, SharedQuotas, Store};
use crate::telemetry::{self, Ending};
use crate::util::detach::detach_on_drop;

/// The store, bus and quotas, which other instances may share.
pub(crate) struct Backends {
    pub(crate) store: Arc<dyn Store>,
    /// Replaces the store's own bus.
    pub(crate) bus: Option<Arc<dyn Bus>>,
    pub(crate) quotas: Option<Arc<dyn SharedQuotas>>,
}

/// What the app has turned on for its operators.
#[derive(Default)]
pub(crate) struct Controls {
    pub(crate) activity: Option<ActivityLog>,
    pub(crate) has_switches: bool,
    pub(crate) tenant_limits: Option<LimitLookup>,
}

pub(crate) struct Runtime {
    pub(crate) settings: Settings,
    /// The `serverInfo` member of every result's `_meta`, as JSON text.
    pub(crate) server_info: String,
    pub(crate) quotas: Arc<Quotas>,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) hub: Hub,
    pub(crate) sealer: Sealer,
    pub(crate) leases: Leases,
    pub(crate) keys_in_transaction: KeysInTransaction,
    revocations: Revocations,
    grants: PolledGrants,
    issuers: Issuers,
    verifier: Option<Arc<dyn AnyVerifier>>,
    pub(crate) tenant_names: TenantNames,
    /// For a store that says how many transactions it runs at once.
    pub(crate) queue: Option<Arc<TransactionQueue>>,
    pub(crate) usage: Arc<Usage>,
    pub(crate) background: Background,
    pub(crate) activity: Option<Arc<Recorder>>,
    pub(crate) switches: Option<Switchboard>,
    /// What plugins have registered. Their own handlers keep it alive.
    pub(crate) plugin_states: RwLock<Vec<Weak<dyn Any + Send + Sync>>>,
    /// Background work that has something to save at a shutdown holds a receiver.
    pub(crate) shutdown_waits_for: watch::Sender<()>,
}

impl Runtime {
    pub(crate) fn new(
        settings: Settings,
        server_info: String,
        Backends { store, bus, quotas }: Backends,
        controls: Controls,
        sealer: Sealer,
        verifier: Option<Arc<dyn AnyVerifier>>,
    ) -> Arc<Self> {
        let background = Background::new(&store);
        let tenants = controls.tenant_limits.map(Tenants::new);
        let recorder = |log| Arc::new(Recorder::new(log, store.clone(), background.clone()));
        Arc::new(Self {
            activity: controls.activity.map(recorder),
            switches: controls.has_switches.then(Switchboard::default),
            quotas: Arc::new(Quotas::new(
                &settings.limits,
                settings.policy,
                quotas,
                tenants.clone(),
            )),
            hub: Hub::new(bus.or_else(|| store.bus())),
            queue: TransactionQueue::new(store.capacity(), settings.policy),
            usage: Usage::new(&settings, store.clone(), background.clone(), tenants),
            background,
            plugin_states: RwLock::default(),
            shutdown_waits_for: watch::Sender::new(()),
            settings,
            server_info,
            store,
            sealer,
            leases: Leases::default(),
            keys_in_transaction: KeysInTransaction::default(),
            revocations: Revocations::default(),
            grants: PolledGrants::default(),
            issuers: Issuers::new(verifier.iter().flat_map(|it| it.issuers()).collect()),
            verifier,
            tenant_names: TenantNames::default(),
        })
    }

    /// Records the end of a task, whose call was recorded when it was answered.
    pub(crate) fn task_ended(&self, who: Option<&Principal>, tool: Option<&str>, ending: Ending) {
        telemetry::task_ended(who, tool, ending);
        if let Some(recorder) = &self.activity {
            recorder.task_ended(who, tool, ending);
        }
    }

    /// Starts a task that a shutdown waits a moment for.
    pub(crate) fn spawn<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<T> {
        let awaited = self.shutdown_waits_for.subscribe();
        let task = async move {
            let _awaited = awaited;
            task.await
        };
        tokio::spawn(task)
    }

    /// Runs `steps` to their end, even if the caller hangs up.
    pub(crate) async fn finish<T: Send + 'static>(
        &self,
        steps: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) -> Result<T, Error> {
        let awaited = self.shutdown_waits_for.subscribe();
        detach_on_drop(steps.inspect(|_| drop(awaited))).await
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.settings.fmt(f)
    }
}
