//! The webhooks that fail, as a plugin reports them.

use std::time::SystemTime;

use futures_util::future::BoxFuture;

use crate::auth::Principal;
use crate::error::Error;

/// Lists a plugin's, for the tenant of this name or for all.
pub(crate) type WebhookSource = Box<
    dyn Fn(Option<String>) -> BoxFuture<'static, Result<Vec<FailingWebhook>, Error>> + Send + Sync,
>;

/// A subscription whose last delivery failed, from
/// [`Operations::failing_webhooks`](crate::operations::Operations::failing_webhooks).
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct FailingWebhook {
    /// The id that its subscriber was given.
    pub id: String,
    /// The name of its event.
    pub event: String,
    /// Its receiver's host, with any port. The rest of a URL can hold a secret.
    pub host: String,
    /// Its subscriber's issuer.
    pub issuer: String,
    /// Its subscriber's subject.
    pub subject: String,
    /// Its subscriber's tenant.
    pub tenant: Option<String>,
    /// How the last attempt failed, as its subscriber is told: `timeout` or `http_5xx`, for example.
    pub failure: String,
    /// Since when every attempt has failed.
    pub failing_since: SystemTime,
    /// When its receiver last accepted a delivery.
    pub delivered_at: Option<SystemTime>,
    /// Whether it is sent nothing more until its subscriber refreshes it.
    pub is_suspended: bool,
}

impl FailingWebhook {
    /// The most that one list holds.
    pub const MOST: usize = 200;

    /// For a [plugin](crate::host::Attachment::failing_webhooks), which then sets the other fields.
    pub fn new(id: &str, subscriber: &Principal, failure: &str, failing_since: SystemTime) -> Self {
        Self {
            id: id.to_owned(),
            event: String::new(),
            host: String::new(),
            issuer: subscriber.issuer().to_owned(),
            subject: subscriber.subject().to_owned(),
            tenant: subscriber.tenant().map(str::to_owned),
            failure: failure.to_owned(),
            failing_since,
            delivered_at: None,
            is_suspended: false,
        }
    }
}
