//! What an endpoint's events own, and the background work that ends with it.

use std::sync::{Arc, Once};

use mcp_axum::internal::events::{Host, Journal};
use mcp_axum_outbound::Reach;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::kind::Kinds;
use crate::limits::EventLimits;
use crate::log::Log;
use crate::webhook::Webhooks;

pub(crate) struct Service {
    pub(crate) host: Host,
    pub(crate) kinds: Kinds,
    pub(crate) limits: EventLimits,
    pub(crate) log: Arc<Log>,
    pub(crate) webhooks: Option<Arc<Webhooks>>,
    started: Once,
    dropped: CancellationToken,
}

impl Service {
    /// With no `reach` there are no webhooks.
    pub(crate) fn new(
        host: Host,
        journal: Arc<dyn Journal>,
        kinds: Kinds,
        limits: EventLimits,
        reach: Option<Reach>,
    ) -> Arc<Self> {
        let log = Arc::new(Log::new(host.clone(), journal));
        let service = Arc::new(Self {
            webhooks: reach.map(|reach| Webhooks::new(&host, &log, &kinds, &limits, reach)),
            host,
            kinds,
            limits,
            log,
            started: Once::new(),
            dropped: CancellationToken::new(),
        });
        service.host.register(&service);
        service.start();
        service
    }

    /// An endpoint can be built outside a runtime, so each use calls this too.
    pub(crate) fn start(&self) {
        if self.started.is_completed() || Handle::try_current().is_err() {
            return;
        }
        self.started.call_once(|| {
            let upkeep = self.log.clone().keep_up(self.limits.clone());
            tokio::spawn(self.dropped.clone().run_until_cancelled_owned(upkeep));
            self.webhooks.iter().for_each(Webhooks::start);
        });
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.dropped.cancel();
        self.webhooks.iter().for_each(|webhooks| webhooks.stop());
    }
}
