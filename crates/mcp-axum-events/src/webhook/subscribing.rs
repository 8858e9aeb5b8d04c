//! Makes, refreshes and ends subscriptions.

use std::sync::Arc;
use std::time::Duration;

use data_encoding::HEXLOWER;
use mcp_axum::host::{Backoff, Host};
use mcp_axum::store::record::{Format, millis, now_ms, random};
use mcp_axum::store::{Change, Index, Row};
use mcp_axum::{Error, Principal};

use super::record::{PREFIX, SealedFields, WebhookKey, WebhookRecord, table};
use super::{Address, DeliveryStatus, LONGEST_PAUSE, Secret, Webhooks};
use crate::subscriber::Subscriber;
use crate::wire::EventsError;

/// How long a replaced secret still signs.
const ROTATION: Duration = Duration::from_mins(5);
/// The longest grant of a subscription that a restart would lose, or whose access cannot be checked.
const SHORT_LIFETIME: Duration = Duration::from_mins(5);

pub(crate) struct Subscribed {
    pub(crate) expires_at_ms: u64,
    pub(crate) position: u64,
    /// Set if this was a refresh.
    pub(crate) before: Option<DeliveryStatus>,
}

impl Webhooks {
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
        let terms = &SealedFields {
            url: address.url.clone(),
            principal: Host::save_principal(who),
            arguments: subscriber.arguments.clone(),
            secret,
            previous: None,
        };
        let attempt = |row: Option<Row<WebhookRecord>>| async move {
            let mut terms = terms.clone();
            let (found, version) = row.map(|row| (row.value, row.version)).unzip();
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
                    self.check_count(who, version.is_none().into()).await?;
                    (self.verifications)
                        .obtain(&self.client, who, address, &terms)
                        .await?;
                    WebhookRecord {
                        format: Format,
                        event: subscriber.name().to_owned(),
                        salt: HEXLOWER.encode(&random::<16>()),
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
            let subscribed = Subscribed {
                expires_at_ms: subscription.expires_at_ms,
                position: subscription.position,
                before,
            };
            let storing = self
                .clone()
                .store(key.clone(), who.clone(), subscription, version);
            Ok(host.finish(storing).await?.then_some(subscribed))
        };
        table(host).update_with(&key.0, attempt).await
    }

    /// Writes a subscription and has it delivered, unless its record no longer has that version.
    async fn store(
        self: Arc<Self>,
        key: WebhookKey,
        who: Principal,
        subscription: WebhookRecord,
        version: Option<i64>,
    ) -> Result<bool, Error> {
        if !subscription.write(&self.host, &key, version).await? {
            return Ok(false);
        }
        if version.is_some() {
            self.announce(&key).await;
        } else if let Err(refusal) = self.check_count(&who, 0).await {
            // Requests at the same moment may each have seen room for one.
            if self.withdraw(&key, &subscription.sealed).await.is_err() {
                tokio::spawn(self.withdraw_later(key, subscription.sealed));
            }
            return Err(refusal);
        }
        self.adopt_soon(&key);
        Ok(true)
    }

    /// Deletes a subscription that was refused after it was stored, unless a later request has
    /// renewed it.
    async fn withdraw(&self, key: &WebhookKey, sealed: &str) -> Result<(), Error> {
        let delete =
            |found: Option<WebhookRecord>| match found.is_some_and(|it| it.sealed == sealed) {
                true => Ok((Change::Delete, ())),
                false => Ok((Change::Keep, ())),
            };
        table(&self.host).update(&key.0, delete).await?;
        self.announce(key).await;
        Ok(())
    }

    async fn withdraw_later(self: Arc<Self>, key: WebhookKey, sealed: String) {
        let (background, mut backoff) = (self.host.background(), Backoff::up_to(LONGEST_PAUSE));
        let trying = async {
            while background.run(self.withdraw(&key, &sealed)).await.is_err() {
                backoff.wait().await;
            }
        };
        self.stopping.run_until_cancelled(trying).await;
    }

    async fn check_count(&self, who: &Principal, adding: u64) -> Result<(), Error> {
        let most = self.limits.webhooks_per_principal;
        if self.host.store().count(&WebhookKey::prefix(who)).await? + adding > most {
            let advice = "unsubscribe from one, or let it expire";
            return Err(EventsError::over_limit("webhooks_per_principal", most, advice).into());
        }
        Ok(())
    }

    /// Says whether there was one.
    pub(crate) async fn unsubscribe(self: &Arc<Self>, key: &WebhookKey) -> Result<bool, Error> {
        let (this, key) = (self.clone(), key.clone());
        let steps = async move {
            // Not through the table, so that an unreadable record can be ended too.
            let was_there = Index::new(&**this.host.store(), PREFIX)
                .remove(&key.0)
                .await?;
            if was_there {
                this.announce(&key).await;
            }
            Ok(was_there)
        };
        self.host.finish(steps).await
    }

    async fn announce(&self, key: &WebhookKey) {
        // Whoever delivers it also reads it again before it sends more.
        let _ = self.host.signal(&key.digest()).await;
    }
}
