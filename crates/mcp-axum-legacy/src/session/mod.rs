//! Sessions, in the store.
//!
//! A key is `session:OWNER:NAME`, where the name is a digest of the owner and the id. So another
//! principal's lookup finds nothing, and the store holds no id that a reader could use.

mod activity;
mod revoke;
mod roster;
mod signal;
mod start;
mod state;

use std::sync::Arc;
use std::time::SystemTime;

pub(crate) use activity::Activity;
use http::StatusCode;
use http::request::Parts;
use mcp_axum::internal::{bounded, decode, digest, over_limit, owner_of};
use mcp_axum::store::Write;
use mcp_axum::{Error, Principal};
pub(crate) use revoke::AllSessions;
pub(crate) use roster::Turns;
pub(crate) use signal::Signal;
pub(crate) use state::{Client, State};

use crate::name::random;
use crate::server::Server;
use crate::{Revision, json, refusal};

const PREFIX: &str = "session:";

/// A session, as one HTTP request sees it.
#[derive(Clone)]
pub(crate) struct Session {
    pub(crate) server: Arc<Server>,
    pub(crate) head: Arc<Parts>,
    pub(crate) name: Arc<str>,
    /// As it was when the request arrived.
    pub(crate) state: Arc<State>,
    /// It lasts for this request alone, and is in no store.
    pub(crate) is_unstored: bool,
}

impl Session {
    async fn named(server: &Arc<Server>, head: Parts, id: &str, revision: Revision) -> Self {
        server.endpoint.listen().await;
        let name = digest(&[owner_of(head.extensions.get()), id.as_bytes()]);
        Self {
            server: server.clone(),
            head: Arc::new(head),
            name: hex::encode(&name[..20]).into(),
            state: Arc::new(State::new(revision)),
            is_unstored: false,
        }
    }

    /// Stands in for a session where there are none. Nothing is known of its client.
    pub(crate) fn unstored(server: &Arc<Server>, head: Parts, revision: Revision) -> Self {
        let mut state = State::new(revision);
        state.client = Some(Client::default());
        let session = Self {
            server: server.clone(),
            head: Arc::new(head),
            name: random::<20>().into(),
            state: Arc::new(state),
            is_unstored: true,
        };
        session.count_request();
        session
    }

    /// A new id and its session, which does not exist until it is [started](Self::start).
    pub(crate) async fn draft(
        server: &Arc<Server>,
        head: Parts,
        revision: Revision,
    ) -> (String, Self) {
        let id = random::<24>();
        let session = Self::named(server, head, &id, revision).await;
        (id, session)
    }

    /// The caller's session with this id, if it is of one of `revisions`.
    pub(crate) async fn find(
        server: &Arc<Server>,
        head: Parts,
        id: &str,
        revisions: &[Revision],
    ) -> Result<Self, Error> {
        let mut session = Self::named(server, head, id, Revision::V2026_07_28).await;
        let state = session.renew().await?;
        if !revisions.contains(&state.revision) {
            return Err(refusal::no_session());
        }
        session.state = Arc::new(state);
        server.activity.note(&session.name);
        session.count_request();
        Ok(session)
    }

    fn count_request(&self) {
        let revision = self.revision().as_str();
        metrics::counter!("mcp.server.requests", "mcp.protocol.version" => revision).increment(1);
    }

    /// Reads the session, and starts its idle time again.
    pub(crate) async fn renew(&self) -> Result<State, Error> {
        let (state, version) = self.read().await?;
        if self.server.renewals.add(&self.name) == 1 {
            // A request should not wait for the store's one writer, which may be its own call.
            let (session, state) = (self.clone(), state.clone());
            tokio::spawn(async move {
                // A write that gets in first renews it too.
                match session.write(Some(version), &state).await {
                    Ok(true) => session.edit_roster(|all, name| all.note_use(name)).await,
                    Ok(false) => {}
                    Err(error) => tracing::warn!(%error, "a session could not be renewed"),
                }
            });
        }
        Ok(state)
    }

    /// Changes the session, and gives it as it then is.
    pub(crate) async fn update(
        &self,
        mut change: impl FnMut(&mut State) -> Result<(), Error>,
    ) -> Result<State, Error> {
        loop {
            let (mut state, version) = self.read().await?;
            change(&mut state)?;
            if self.write(Some(version), &state).await? {
                return Ok(state);
            }
        }
    }

    /// Deletes the session, cancels its calls and closes its streams.
    pub(crate) async fn end(&self) -> Result<(), Error> {
        self.delete(&self.key()).await?;
        self.hint(Signal::Ended).await;
        self.edit_roster(|all, name| all.remove(name)).await;
        Ok(())
    }

    /// Deletes a record, whatever its version.
    pub(crate) async fn delete(&self, key: &str) -> Result<(), Error> {
        let store = self.server.store();
        while let Some(record) = store.get(key).await? {
            if store.write(&Write::delete(key, record.version)).await? {
                break;
            }
        }
        Ok(())
    }

    async fn read(&self) -> Result<(State, i64), Error> {
        let record = self.server.store().get(&self.key()).await?;
        let record = record.ok_or_else(refusal::no_session)?;
        Ok((decode(&record)?, record.version))
    }

    async fn write(&self, expected: Option<i64>, state: &State) -> Result<bool, Error> {
        let (value, lifetime) = (self.encode(state)?, self.server.session_lifetime());
        let write = Write::put(self.key(), expected, value.into(), lifetime);
        Ok(self.server.store().write(&write).await?)
    }

    fn encode(&self, state: &State) -> Result<String, Error> {
        let (value, limit) = (json::text(state), self.server.limits.session_size);
        // A full session must still be able to open its stream.
        if value.len() - json::text(&state.listener).len() > limit {
            let limit = format_args!("{limit} bytes");
            return Err(over_limit(StatusCode::BAD_REQUEST, "session_size", limit));
        }
        Ok(value)
    }

    fn owner_prefix(&self) -> String {
        format!("{PREFIX}{}:", hex::encode(owner_of(self.who())))
    }

    fn key(&self) -> String {
        self.owner_prefix() + &self.name
    }

    pub(crate) fn who(&self) -> Option<&Principal> {
        self.head.extensions.get()
    }

    pub(crate) fn revision(&self) -> Revision {
        self.state.revision
    }

    /// Waits until the token of this request expires or is revoked.
    pub(crate) async fn token_expired(&self) {
        let watch = (self.who()).and_then(|who| self.server.endpoint.watch_revocation(who));
        let expiry = self.who().and_then(Principal::expires_at);
        let left = expiry.map(|end| end.duration_since(SystemTime::now()).unwrap_or_default());
        tokio::select! {
            Some(()) = async { tokio::time::sleep(bounded(left?)).await; Some(()) } => {}
            Some(()) = async { watch?.signalled().await; Some(()) } => {}
            else => std::future::pending().await,
        }
    }
}
