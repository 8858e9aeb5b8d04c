//! A session's notifications, which come from a `subscriptions/listen` on the core.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use http::request::Parts;
use mcp_axum::Error;
use mcp_axum::host::{Chunk, Granted, Reply, ReplyStream, SignalWatch};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::Instant;

use crate::json::{self, Object};
use crate::name::random;
use crate::refusal::Refused;

use crate::session::{Session, Signal};

/// How soon a change of URIs is tried again after a quota has refused it.
const RETRY: Duration = Duration::from_secs(1);

/// Opens a subscription to every list and to `uris`, and gives those that the caller may read.
pub(crate) async fn listen(
    session: &Session,
    head: Box<Parts>,
    id: &str,
    uris: &BTreeSet<String>,
) -> Result<(Box<ReplyStream>, Granted), Error> {
    let wanted = json!({
        "toolsListChanged": true,
        "promptsListChanged": true,
        "resourcesListChanged": true,
        "resourceSubscriptions": uris,
    });
    let params = Object::default().with("notifications", wanted);
    let unexpected = || Error::internal("a subscription was not acknowledged");
    let mut stream = match session
        .send_own(head, id, "subscriptions/listen", params, true)
        .await
    {
        Reply::Stream(stream) => stream,
        Reply::Whole(ended) => return Err(ended.err().unwrap_or_else(unexpected)),
    };
    let first = stream.next().await.ok_or_else(unexpected)?;
    first.response.transpose()?;
    let acknowledgement = first.notifications.first().ok_or_else(unexpected)?;
    let mut params: Value =
        serde_json::from_str(acknowledgement.params()).map_err(Error::internal)?;
    let uris = params["notifications"]["resourceSubscriptions"].take();
    Ok((
        stream,
        Granted(Arc::new(serde_json::from_value(uris).unwrap_or_default())),
    ))
}

struct Listener {
    head: Box<Parts>,
    session: Session,
    name: String,
    /// Those of the session, and those that `stream` was opened with.
    wanted: BTreeSet<String>,
    uris: BTreeSet<String>,
    stream: Box<ReplyStream>,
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
    head: Box<Parts>,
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
    let id = json::text(&name);
    let (stream, granted) = match listen(session, head.clone(), &id, &uris).await {
        Ok(opened) => opened,
        Err(error) => {
            unregister(session, &name).await;
            return Err(error.to_response(Some(&id)).into());
        }
    };
    let backlog = if missed {
        everything(&granted.0)
    } else {
        Vec::new()
    };
    let (sender, notifications) = mpsc::channel(1);
    let session = session.clone();
    let listener = Listener {
        head,
        session,
        name,
        wanted: uris.clone(),
        uris,
        stream,
        granted,
        changed,
        sender,
    };
    tokio::spawn(listener.run(backlog, ended));
    Ok(notifications)
}

fn everything(uris: &BTreeSet<String>) -> Vec<String> {
    let updated = |uri| json::notification("notifications/resources/updated", json!({"uri": uri}));
    let changed =
        |list| json::notification(&format!("notifications/{list}/list_changed"), json!({}));
    let lists = ["tools", "prompts", "resources"].map(changed);
    uris.iter().map(updated).chain(lists).collect()
}

async fn unregister(session: &Session, name: &str) {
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
            () = session.server.host.closing().cancelled() => {}
            () = ended.signalled() => {}
            () = sender.closed() => {}
            _ = self.relay(backlog) => {}
        }
        drop((self.stream, self.sender, sender));
        unregister(&session, &self.name).await;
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
                chunk = self.stream.next() => self.pass_on(chunk?).await?,
                () = self.changed.stale(renewal.saturating_duration_since(Instant::now())) => {
                    self.catch_up().await?;
                    let is_behind = self.wanted != self.uris;
                    renewal = Instant::now() + if is_behind { RETRY.min(period) } else { period };
                }
            }
        }
    }

    async fn pass_on(&mut self, chunk: Chunk) -> Option<()> {
        for notification in chunk.notifications {
            let uri = Object::parse(notification.params()).and_then(|it| it.get::<String>("uri"));
            if uri.is_none_or(|uri| self.wanted.contains(&uri)) {
                self.sender.send(notification.to_message()).await.ok()?;
            }
        }
        // A response ends the subscription.
        chunk.response.is_none().then_some(())
    }

    async fn catch_up(&mut self) -> Option<()> {
        // A gap on the bus sends every listener here at once.
        let background = self.session.server.host.background();
        let state = match background.run_check(self.session.renew()).await {
            Err(error) if is_transient(&error) => return Some(()),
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
        let (mut head, id) = (self.head.clone(), json::text(&self.name));
        head.extensions.insert(self.granted.clone());
        let stream;
        (stream, self.granted) = match listen(&self.session, head, &id, &self.wanted).await {
            Err(error) if is_transient(&error) => return Some(()),
            opened => opened.ok()?,
        };
        while let Some(chunk) = self.stream.next().now_or_never().flatten() {
            self.pass_on(chunk).await?;
        }
        (self.stream, self.uris) = (stream, self.wanted.clone());
        Some(())
    }
}

/// Whether it is only an outage or a quota that is in the way.
fn is_transient(error: &Error) -> bool {
    error.retry_after().is_some()
}
