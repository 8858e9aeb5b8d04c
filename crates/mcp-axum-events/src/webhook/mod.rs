//! Webhook subscriptions: making and ending them here, and delivering them in the modules below.

mod assignment;
mod client;
mod record;
mod retry_queue;
mod runner;
mod secret;
mod verification;

use std::collections::HashMap;
use std::sync::{Arc, Once};
use std::time::Duration;

use mcp_axum::host::Host;
use mcp_axum::store::Write;
use mcp_axum::store::record::{Format, millis, now_ms, random};
use mcp_axum::{Error, Principal};
use mcp_axum_outbound::Reach;
use moka::future::Cache;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use self::client::WebhookClient;
pub(crate) use self::record::DeliveryStatus;
use self::record::{SealedFields, WebhookKey, WebhookRecord};
pub(crate) use self::secret::Secret;
use self::verification::Verifications;
use crate::limits::EventLimits;
use crate::log::EventLog;
use crate::subscriber::{EventTypes, Subscriber};
use crate::wire::EventsError;

const PRINCIPALS: u64 = 100_000;
const LONGEST_URL: usize = 2048;
/// How long a replaced secret still signs.
const ROTATION: Duration = Duration::from_mins(5);
/// The longest grant of a subscription that a restart would lose, or whose access cannot be checked.
const SHORT_LIFETIME: Duration = Duration::from_mins(5);

pub(crate) struct Webhooks {
    host: Host,
    log: Arc<EventLog>,
    event_types: EventTypes,
    limits: EventLimits,
    client: WebhookClient,
    verifications: Verifications,
    /// The salt of each subscription that this instance delivers.
    running: Mutex<HashMap<WebhookKey, String>>,
    /// For each principal, the permits for concurrent attempts that its subscriptions share.
    spare: Cache<[u8; 32], Arc<Semaphore>>,
    stopping: CancellationToken,
    warned_of_key: Once,
}

pub(crate) struct Address {
    pub(crate) key: WebhookKey,
    url: String,
    host: String,
}

pub(crate) struct Subscribed {
    pub(crate) expires_at_ms: u64,
    pub(crate) position: u64,
    /// Set if this was a refresh.
    pub(crate) before: Option<DeliveryStatus>,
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
            spare: Cache::new(PRINCIPALS),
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

    fn longest_lifetime(&self, who: &Principal) -> Duration {
        let longest = self.limits.webhook_time;
        match (self.log.journal.is_durable(), self.host.has_lasting_key()) {
            // Only a refresh can show that such a grant still holds.
(true, true) if self.host.loses_grant_when_saved(who) => {}
(true, true) => return longest,
            (true, false) => self.warned_of_key.call_once(|| {
                tracing::warn!("a restart loses webhook subscriptions, so they are granted for 5 minutes; give the builder a `sealing_key`");
            }),
            (false, _) => {}
        }
        longest.min(SHORT_LIFETIME)
    }

    /// Makes a subscription that starts at `position`, or refreshes the one that there is.
    pub(crate) async fn subscribe(
        self: &Arc<Self>,
        subscriber: &Subscriber,
        address: &Address,
        secret: Secret,
        lifetime: Duration,
        position: u64,
    ) -> Result<Subscribed, Error> {
        let (host, key) = (&self.host, &address.key);
        let who = subscriber.who.as_ref();
        let who = who.ok_or_else(|| Error::internal("a webhook has no principal"))?;
        let (asked_at_ms, lifetime) = (now_ms(), lifetime.min(self.longest_lifetime(who)));
        let mut terms = SealedFields {
            url: address.url.clone(),
            principal: Host::save_principal(who),
            arguments: subscriber.arguments.clone(),
            secret,
            previous: None,
        };
        loop {
            let (found, version) = WebhookRecord::read(host, key).await?.unzip();
            let live = match found {
                Some(found) if !host.is_revoked(who, found.asked_at_ms).await? => {
                    found.terms(host, key).map(|terms| (found, terms))
                }
                _ => None,
            };
            let before = live.as_ref().map(|(found, _)| found.status.clone());
            let mut subscription = match live {
                Some((found, old)) => {
                    terms.previous = match old.secret == terms.secret {
                        true => old.previous,
                        false => Some((old.secret, now_ms() + millis(ROTATION))),
                    };
                    found
                }
                None => {
                    terms.previous = None;
                    self.check_count(subscriber, version.is_none().into())
                        .await?;
                    (self.verifications)
                        .obtain(&self.client, Some(who), address, &terms)
                        .await?;
                    WebhookRecord {
                        format: Format,
                        event: subscriber.name().to_owned(),
                        salt: hex::encode(random::<16>()),
                        sealed: String::new(),
                        asked_at_ms,
                        expires_at_ms: 0,
                        position,
                        lease: None,
                        status: DeliveryStatus::default(),
                    }
                }
            };
            subscription.asked_at_ms = asked_at_ms;
            subscription.expires_at_ms = now_ms() + millis(lifetime);
            subscription.sealed = terms.seal(host, key, lifetime)?;
            (
                subscription.status.is_suspended,
                subscription.status.has_missed,
            ) = (false, false);
            if !subscription.write(host, key, version).await? {
                continue;
            }
            // Requests at the same moment may each have seen room for one.
            if version.is_none()
                && let Err(full) = self.check_count(subscriber, 0).await
            {
                self.unsubscribe(key).await?;
                return Err(full);
            }
            if version.is_some() {
                self.announce(key).await;
            }
            self.adopt_soon(key);
            return Ok(Subscribed {
                expires_at_ms: subscription.expires_at_ms,
                position: subscription.position,
                before,
            });
        }
    }

    async fn check_count(&self, subscriber: &Subscriber, adding: u64) -> Result<(), Error> {
        let (most, prefix) = (
            self.limits.webhooks_per_principal,
            WebhookKey::prefix(subscriber.who.as_ref()),
        );
        if self.host.store().count(&prefix).await? + adding > most {
            let advice = "unsubscribe from one, or let it expire";
            return Err(EventsError::over_limit("webhooks_per_principal", most, advice).into());
        }
        Ok(())
    }

    /// Says whether there was one.
    pub(crate) async fn unsubscribe(&self, key: &WebhookKey) -> Result<bool, Error> {
        let store = self.host.store();
        while let Some(record) = store.get(&key.0).await? {
            if store.write(&Write::delete(&key.0, record.version)).await? {
                self.announce(key).await;
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn announce(&self, key: &WebhookKey) {
        // Whoever delivers it also reads it again before it sends more.
        let _ = self.host.signal(&key.digest()).await;
    }
}
