use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures_util::FutureExt;
use http::request::Parts;
use tokio_util::sync::CancellationToken;

use super::{Accepted, Lease, Malformed, Message, Permit, Reply, RequiredAccess, SignalWatch};
use crate::auth::Principal;
use crate::config::{ReplyMode, Work};
use crate::dispatch::{Server, check_subscription, dispatch};
use crate::error::Error;
use crate::layers::{Cancellation, check_mirrored_target};
use crate::routing::Selection;
use crate::runtime::Runtime;
use crate::store::{Store, StoreError};
use crate::util::clock::bounded;
use crate::util::race::first;
use crate::wire::Envelope;

/// An endpoint, as a [`Plugin`](super::Plugin) sees it. Its clones are the same host.
///
/// It does not keep the endpoint's handlers alive, so a handler can hold it.
#[derive(Debug, Clone)]
pub struct Host {
    pub(crate) runtime: Arc<Runtime>,
    /// Set when `build` has compiled the router.
    pub(crate) server: Arc<OnceLock<Weak<Server>>>,
    pub(crate) path: Arc<str>,
}

/// Settings.
impl Host {
    /// Where the endpoint is routed, such as `/mcp`.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The server's name, version, title and icons, as a JSON object.
    pub fn server_info(&self) -> &str {
        &self.runtime.server_info
    }

    /// Whether callers can have a principal.
    pub fn authenticates(&self) -> bool {
        self.runtime.settings.policy.authenticates
    }

    /// See [`McpBuilder::reply_mode`](crate::McpBuilder::reply_mode).
    pub fn reply_mode(&self) -> ReplyMode {
        self.runtime.settings.reply_mode
    }

    /// The longest silence that a stream may have.
    pub fn keep_alive(&self) -> Duration {
        bounded(self.runtime.settings.keep_alive)
    }

    /// How long a client has to answer a question.
    pub fn input_time(&self) -> Duration {
        bounded(self.runtime.settings.limits.input_time)
    }

    /// The pairs of a URL's query by which it asks for fewer tools.
    pub fn narrowing<'a>(&self, uri: &'a http::Uri) -> impl Iterator<Item = &'a str> {
        let query = uri.query().filter(|_| self.runtime.settings.narrows_by_url);
        Selection::pairs_in(query.unwrap_or_default())
    }
}

/// Messages.
impl Host {
    /// Reads one JSON-RPC request or notification, within the endpoint's limits.
    pub fn read(&self, json: &Bytes) -> Result<Message, Malformed> {
        Message::read(json, self.runtime.settings.limits.json())
    }

    /// Holds JSON that is not one message, such as a batch, to `json_memory` and `json_depth`.
    pub fn check_json(&self, json: &[u8]) -> Result<(), Error> {
        let limits = self.runtime.settings.limits.json();
        limits
            .check_weight(json)
            .and_then(|()| limits.check_depth(json))
    }

    /// Serves a request as the endpoint serves its own: with its scopes, quotas, argument checks,
    /// layers and audit event.
    ///
    /// The caller is the principal among the extensions of `head`, and handlers' extractors read
    /// `head`. Dropping the future cancels the request.
    pub fn send(
        &self,
        mut head: Parts,
        message: Message,
        accepted: Accepted,
    ) -> impl Future<Output = Reply> + Send + use<> {
        let started = self.server().and_then(|server| {
            let envelope = Envelope::new(message)?;
            check_mirrored_target(&head.headers, &envelope)?;
            let token = CancellationToken::new();
            head.extensions.insert(Cancellation(token.clone()));
            head.extensions.insert(envelope.clone());
            if let Some(who) = head.extensions.get_mut::<Principal>() {
                who.note_demands();
            }
            Ok((token, Box::pin(dispatch(server, head, envelope, accepted))))
        });
        let started = started.map_err(|error| {
            error
                .reason()
                .inspect(|reason| crate::telemetry::count_refusal(reason));
            Reply::Whole(Err(error))
        });
        async move {
            let (token, mut replying) = match started {
                Ok(started) => started,
                Err(refusal) => return refusal,
            };
            // Made last, so that it fires before the handler is dropped.
            let guard = token.drop_guard();
            let mut reply = (&mut replying).await;
            match &mut reply {
                Reply::Whole(_) => drop(guard.disarm()),
                Reply::Stream(stream) => stream.cancel_on_drop = Some(guard),
            }
            reply
        }
    }

    /// Refuses the caller of `head` if it could not now make the request that took `access`.
    pub async fn authorize(&self, head: &Parts, access: &RequiredAccess) -> Result<(), Error> {
        access.check(&*self.server()?, head).await
    }

    /// Waits until the caller's token expires or is revoked, and gives the error that says so.
    pub async fn access_ended(&self, who: Option<&Principal>) -> Error {
        let revoked = async {
            who.and_then(|who| self.runtime.watch_revocation(who))?
                .signalled()
                .await;
            Some(Error::revoked())
        };
        let expired = async {
            let left = who?.expires_at()?.duration_since(SystemTime::now());
            tokio::time::sleep(bounded(left.unwrap_or_default())).await;
            Some(Error::token_expired())
        };
        let or_never = async |ended: Option<Error>| match ended {
            Some(error) => error,
            None => std::future::pending().await,
        };
        first(revoked.then(or_never), expired.then(or_never)).await
    }

    fn server(&self) -> Result<Arc<Server>, Error> {
        let server = self.server.get().and_then(Weak::upgrade);
        server.ok_or_else(Error::shutting_down)
    }
}

/// Quotas and shutdown.
impl Host {
    /// Counts work that is not [sent](Self::send) as one of the caller's calls.
    pub async fn admit_call(&self, who: Option<&Principal>) -> Result<Permit, Error> {
        self.admit(Work::Call, who).await
    }

    /// Counts a stream that is not [sent](Self::send) as one of the caller's subscriptions.
    pub async fn admit_subscription(&self, who: Option<&Principal>) -> Result<Permit, Error> {
        self.admit(Work::Subscription, who).await
    }

    async fn admit(&self, work: Work, who: Option<&Principal>) -> Result<Permit, Error> {
        let mut permit = self.runtime.quotas.admit(work, who)?;
        permit.confirm().await.map(|()| permit)
    }

    /// Refuses more URIs, or longer ones, than one subscription may have.
    pub fn check_subscription(&self, uris: &BTreeSet<String>) -> Result<(), Error> {
        check_subscription(uris.iter(), &self.runtime.settings.limits)
    }

    /// Fires when a shutdown starts.
    pub fn closing(&self) -> &CancellationToken {
        &self.runtime.quotas.closing
    }
}

/// The store, leases and the bus.
impl Host {
    /// The endpoint's store. Give your keys a prefix of their own.
    pub fn store(&self) -> &Arc<dyn Store> {
        &self.runtime.store
    }

    /// Tells every instance that this one is alive, until the lease is dropped.
    pub async fn lease(&self) -> Result<Arc<Lease>, StoreError> {
        self.runtime.presence.lease(self.store()).await
    }

    /// Whether the lease with this id is this instance's own.
    pub fn holds(&self, lease: &str) -> bool {
        self.runtime.presence.holds(lease)
    }

    /// Whether some instance still holds the lease with this id.
    pub async fn is_alive(&self, lease: &str) -> Result<bool, StoreError> {
        self.runtime.presence.is_alive(&**self.store(), lease).await
    }

    /// Whether signals reach other instances.
    pub fn has_bus(&self) -> bool {
        self.runtime.hub.has_bus()
    }

    /// Starts to hear the signals of other instances. Only the first call waits.
    pub async fn listen(&self) {
        self.runtime.hub.listen().await;
    }

    /// Wakes the watchers of `signal` on every instance. A signal is only a name, which anyone who
    /// reads the bus sees. Its last 16 bytes must not all be zero.
    pub async fn signal(&self, signal: &[u8; 32]) -> Result<(), StoreError> {
        self.runtime.hub.signal(signal).await
    }

    /// Sees `signal` from now on: from other instances too, after [`listen`](Self::listen).
    pub fn watch(&self, signal: &[u8; 32]) -> SignalWatch {
        self.runtime.hub.watch_signal(signal)
    }
}
