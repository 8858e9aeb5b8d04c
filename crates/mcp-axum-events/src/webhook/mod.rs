//! Webhook subscriptions: the state that the modules below share.

mod assignment;
mod client;
mod failing;
mod inheritance;
mod record;
mod retry_queue;
mod runner;
mod scanner;
mod secret;
mod slots;
mod subscribing;
mod verification;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Once};
use std::time::Duration;

use mcp_axum::Error;
use mcp_axum::host::{Host, Lease};
use mcp_axum_outbound::Reach;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::client::WebhookClient;
pub(crate) use self::record::DeliveryStatus;
use self::record::WebhookKey;
pub(crate) use self::secret::Secret;
use self::slots::Slots;
use self::verification::Verifications;
use crate::limits::EventLimits;
use crate::log::EventLog;
use crate::subscriber::{EventTypes, Subscriber};

const LONGEST_URL: usize = 2048;
/// The longest pause before work that failed is tried again.
const LONGEST_PAUSE: Duration = Duration::from_secs(8);

pub(crate) struct Webhooks {
    host: Host,
    log: Arc<EventLog>,
    event_types: EventTypes,
    limits: EventLimits,
    client: WebhookClient,
    verifications: Verifications,
    /// The salt of each subscription that this instance delivers.
    running: Mutex<HashMap<WebhookKey, String>>,
    runners: TaskTracker,
    /// What their records name. No other work has it, so a shutdown can release it.
    lease: tokio::sync::Mutex<Option<Arc<Lease>>>,
    /// What this scan has learnt of other leases.
    held_elsewhere: Mutex<HashMap<String, bool>>,
    /// And of their heirs.
    heirs: Mutex<HashMap<String, String>>,
    /// Subscriptions for the next scan to read, since their runner has ended or did not start.
    unsettled: Mutex<HashSet<WebhookKey>>,
    /// Idle subscriptions take turns to have their access checked.
    idle_turns: tokio::sync::Mutex<()>,
    /// Subscriptions whose receivers fail go to the store one at a time, so that others do not queue
    /// behind their retries.
    failing_turns: tokio::sync::Mutex<()>,
    /// Inherited subscriptions take turns to have this instance's lease put in their records.
    claim_turns: tokio::sync::Mutex<()>,
    slots: Slots,
    stopping: CancellationToken,
    warned_of_key: Once,
}

pub(crate) struct Address {
    pub(crate) key: WebhookKey,
    url: String,
    host: String,
}

impl Webhooks {
    pub(crate) fn new(
        host: &Host,
        log: &Arc<EventLog>,
        event_types: &EventTypes,
        limits: &EventLimits,
        reach: Reach,
    ) -> Arc<Self> {
        Arc::new(Self {
            host: host.clone(),
            log: log.clone(),
            event_types: event_types.clone(),
            limits: limits.clone(),
            client: WebhookClient::new(reach, limits.delivery_time),
            verifications: Verifications::new(),
            running: Mutex::default(),
            runners: TaskTracker::new(),
            lease: None.into(),
            held_elsewhere: Mutex::default(),
            unsettled: Mutex::default(),
            idle_turns: ().into(),
            failing_turns: ().into(),
            claim_turns: ().into(),
            heirs: Mutex::default(),
            slots: Slots::new(limits.deliveries),
            stopping: host.closing().child_token(),
            warned_of_key: Once::new(),
        })
    }

    pub(crate) fn address(&self, subscriber: &Subscriber, url: &str) -> Result<Address, Error> {
        let refuse = |why: String| Error::invalid(format!("`delivery.url` is refused: {why}"));
        if url.len() > LONGEST_URL {
            return Err(refuse(format!("it is longer than {LONGEST_URL} bytes")));
        }
        let checked = self.client.reach().check(url);
        let mut url = checked.map_err(|error| refuse(error.to_string()))?;
        url.set_fragment(None);
        Ok(Address {
            key: WebhookKey::new(subscriber, url.as_str()),
            host: url
                .host_str()
                .unwrap_or_default()
                .trim_end_matches('.')
                .to_owned(),
            url: url.into(),
        })
    }
}
