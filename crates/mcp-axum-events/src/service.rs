//! The state of an endpoint's events. Dropping it stops their background tasks.

use std::sync::{Arc, Once};

use mcp_axum::host::Host;
use mcp_axum::store::journal::Journal;
use mcp_axum_outbound::Reach;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::limits::EventLimits;
use crate::log::EventLog;
use crate::subscriber::EventTypes;
use crate::webhook::Webhooks;

pub(crate) struct EventService {
    pub(crate) host: Host,
    pub(crate) event_types: EventTypes,
    pub(crate) limits: EventLimits,
    pub(crate) log: Arc<EventLog>,
    pub(crate) webhooks: Option<Arc<Webhooks>>,
    started: Once,
    dropped: CancellationToken,
}

impl EventService {
    /// `reach` says which addresses webhooks may go to. `None` turns them off.
    pub(crate) fn new(
        host: Host,
        journal: Arc<dyn Journal>,
        event_types: EventTypes,
        limits: EventLimits,
        reach: Option<Reach>,
    ) -> Arc<Self> {
        let log = Arc::new(EventLog::new(host.clone(), journal));
        let service = Arc::new(Self {
            webhooks: reach.map(|reach| Webhooks::new(&host, &log, &event_types, &limits, reach)),
            host,
            event_types,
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
            let upkeep = self.log.clone().run_background_tasks(self.limits.clone());
            tokio::spawn(self.dropped.clone().run_until_cancelled_owned(upkeep));
            self.webhooks.iter().for_each(Webhooks::start);
        });
    }
}

impl Drop for EventService {
    fn drop(&mut self) {
        self.dropped.cancel();
        self.webhooks.iter().for_each(|webhooks| webhooks.stop());
    }
}
