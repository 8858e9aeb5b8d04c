//! A session's notifications, which come from a `subscriptions/listen` on the core.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use mcp_axum::Error;
use mcp_axum::internal::{Granted, SignalWatch};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::Instant;

use crate::json::{self, Object};
use crate::name::random;
use crate::refusal::Refused;
use crate::reshape;
use crate::session::{Session, Signal};
use crate::upstream::{Translation, Upstream};

/// How soon a change of URIs is tried again after a quota has refused it.
const RETRY: Duration = Duration::from_secs(1);

pub(crate) async fn listen(
    session: &Session,
    id: &RawValue,
    uris: &BTreeSet<String>,
    granted: Option<Granted>,
) -> Upstream {
    let wanted = json!({
        "toolsListChanged": true,
        "promptsListChanged": true,
        "resourcesListChanged": true,
        "resourceSubscriptions": uris,
    });
    let translation = Translation {
        id,
        method: "subscriptions/listen",
        params: Object::default().with("notifications", wanted),
        streams: true,
        verbatim: false,
    };
    translation.send_with(session, granted).await
}

/// The URIs that an acknowledgement grants.
pub(crate) fn granted(acknowledgement: &Object) -> Vec<String> {
    let mut params: Value = acknowledgement.get("params").unwrap_or_default();
    let uris = params.pointer_mut("/notifications/resourceSubscriptions");
    uris.and_then(|uris| serde_json::from_value(uris.take()).ok())
        .unwrap_or_default()
}

struct Listener {
    session: Session,
    name: String,
    /// Those of the session, and those that `upstream` was opened with.
    wanted: BTreeSet<String>,
    uris: BTreeSet<String>,
    upstream: Upstream,
    granted: Granted,
    changed: SignalWatch,
    sender: mpsc::Sender<String>,
}

/// Takes the session's notifications over from any earlier stream. They end with the session, the
/// token or the server, or when a later stream takes them.
///
/// A notification only says that something changed, so a client that may have missed some is
/// told that everything has.
pub(crate) async fn open(
    session: &Session,
    missed: bool,
) -> Result<mpsc::Receiver<String>, Refused> {
    let (changed, ended) = (session.watch(Signal::Changed), session.watch(Signal::Ended));
    let name = random::<8>();
    let mut earlier = None;
    let state = session.update(|state| {
        earlier = state.listener.replace(name.clone());
        Ok(())
    });
    let uris = state.await?.uris;
    if earlier.is_some() {
        session.hint(Signal::Changed).await;
    }
    let mut upstream = listen(session, &json::raw(&name), &uris, None).await;
    if !upstream.is_stream() {
        resign(session, &name).await;
        return Err(upstream.into_response().into());
    }
    let readable = granted(&upstream.next().await.unwrap_or_default());
    let granted = Granted(Arc::new(readable.iter().cloned().collect()));
    let backlog = if missed {
        everything(readable)
    } else {
        Vec::new()
    };
    let (sender, notifications) = mpsc::channel(1);
    let session = session.clone();
    let listener = Listener {
        session,
        name,
        wanted: uris.clone(),
        uris,
        upstream,
        granted,
        changed,
        sender,
    };
    tokio::spawn(listener.run(backlog, ended));
    Ok(notifications)
}

fn everything(uris: Vec<String>) -> Vec<String> {
    let updated = |uri| json::notification("notifications/resources/updated", json!({"uri": uri}));
    let changed =
        |list| json::notification(&format!("notifications/{list}/list_changed"), json!({}));
    let lists = ["tools", "prompts", "resources"].map(changed);
    uris.into_iter().map(updated).chain(lists).collect()
}

async fn resign(session: &Session, name: &str) {
    let resigned = session.update(|state| {
        state.listener.take_if(|listener| listener == name);
        Ok(())
    });
    // A name that is left behind only delays the replies to `resources/subscribe`.
    let _ = resigned.await;
}

impl Listener {
    async fn run(mut self, backlog: Vec<String>, mut ended: SignalWatch) {
        let (session, sender) = (self.session.clone(), self.sender.clone());
        tokio::select! {
            biased;
            () = session.server.endpoint.closing().cancelled() => {}
            () = ended.signalled() => {}
            () = sender.closed() => {}
            _ = self.relay(backlog) => {}
        }
        drop((self.upstream, self.sender, sender));
        resign(&session, &self.name).await;
    }

    /// Returns when the stream should end.
    async fn relay(&mut self, backlog: Vec<String>) -> Option<()> {
        for notification in backlog {
            self.sender.send(notification).await.ok()?;
        }
        let period = self.session.server.limits.idle_time / 3;
        let mut renewal = Instant::now() + period;
        loop {
            tokio::select! {
                message = self.upstream.next() => self.pass_on(message?).await?,
                () = self.changed.stale(renewal.saturating_duration_since(Instant::now())) => {
                    self.catch_up().await?;
                    let is_behind = self.wanted != self.uris;
                    renewal = Instant::now() + if is_behind { RETRY.min(period) } else { period };
                }
            }
        }
    }

    async fn pass_on(&mut self, mut message: Object) -> Option<()> {
        // A response ends the subscription.
        message.raw("method")?;
        let uri = message
            .get::<Object>("params")
            .and_then(|params| params.get::<String>("uri"));
        if uri.is_some_and(|uri| !self.wanted.contains(&uri)) {
            return Some(());
        }
        reshape::notification(&mut message, self.session.revision());
        self.sender.send(json::text(&message)).await.ok()
    }

    async fn catch_up(&mut self) -> Option<()> {
        let state = match self.session.renew().await {
            Err(error) if is_passing(&error) => return Some(()),
            state => state.ok()?,
        };
        state.listener.filter(|listener| *listener == self.name)?;
        let before = std::mem::replace(&mut self.wanted, state.uris);
        if self.wanted != self.uris {
            self.listen_again().await?;
        }
        for uri in before.symmetric_difference(&self.wanted) {
            self.session.hint(Signal::Applied(uri)).await;
        }
        Some(())
    }

    /// The new subscription opens before the old one closes, so no update falls between them.
    async fn listen_again(&mut self) -> Option<()> {
        let (id, known) = (json::raw(&self.name), Some(self.granted.clone()));
        let mut upstream = listen(&self.session, &id, &self.wanted, known).await;
        if upstream.headers().contains_key(http::header::RETRY_AFTER) {
            return Some(());
        }
        let acknowledgement = upstream.next().await?;
        acknowledgement.raw("method")?;
        self.granted = Granted(Arc::new(granted(&acknowledgement).into_iter().collect()));
        while let Some(message) = self.upstream.next().now_or_never().flatten() {
            self.pass_on(message).await?;
        }
        (self.upstream, self.uris) = (upstream, self.wanted.clone());
        Some(())
    }
}

/// Whether the store is only away for now.
fn is_passing(error: &Error) -> bool {
    error.retry_after().is_some()
}
