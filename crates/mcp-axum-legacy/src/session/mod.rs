//! Sessions, in the store.
//!
//! A key is `session:OWNER:NAME`, where the name is a digest of the owner and the id. So another
//! principal's lookup finds nothing, and the store holds no id that a reader could use.

mod activity;
mod cache;
mod census;
mod record;
mod revoke;
mod roster;
mod signal;
mod start;
mod state;

use std::sync::Arc;

use activity::Usage;
pub(crate) use activity::{Activity, Busy};
pub(crate) use cache::Cache;
pub(crate) use census::Census;
use data_encoding::HEXLOWER;
use mcp_axum::host;
use mcp_axum::store::record::{digest, owner_of};
use mcp_axum::{Error, Principal};
pub(crate) use revoke::end_all_of;

pub(crate) use signal::Signal;
pub(crate) use state::{Client, State};
use tokio::time::Instant;

use crate::name::random;
use crate::server::Server;
use crate::{Revision, refusal};

/// A digest of a session's owner and id.
type Name = [u8; 20];

/// A session, as one HTTP request sees it.
#[derive(Clone)]
pub(crate) struct Session {
    pub(crate) server: Arc<Server>,
    who: Option<Principal>,
    snapshot: Arc<Snapshot>,
}

/// A session as it was read from the store. Requests share it.
pub(crate) struct Snapshot {
    digest: Name,
    /// The digest in hex.
    name: Arc<str>,
    state: State,
    /// What handlers are told of the client.
    client: Arc<host::Client>,
    /// Whether the client has declared that it can be asked something.
    can_be_asked: bool,
    /// It has none if it is in no store, and stands in for a session where there are none.
    usage: Option<Arc<Usage>>,
}

impl Snapshot {
    fn new(digest: Name, state: State, usage: Option<Arc<Usage>>) -> Arc<Self> {
        Arc::new(Self {
            digest,
            name: HEXLOWER.encode(&digest).into(),
            client: state.describe_client(true),
            can_be_asked: state.can_be_asked(),
            state,
            usage,
        })
    }

    /// For every request of a revision that is served without sessions.
    pub(crate) fn unstored(revision: Revision) -> Arc<Self> {
        let mut state = State::new(revision);
        state.client = Some(Client::default());
        Self::new(Name::default(), state, None)
    }
}

impl Session {
    /// Any session of `who`, with none of its state.
    fn named(
        server: &Arc<Server>,
        who: Option<&Principal>,
        digest: Name,
        revision: Revision,
    ) -> Self {
        Self {
            server: server.clone(),
            who: who.cloned(),
            snapshot: Snapshot::new(digest, State::new(revision), Some(Arc::default())),
        }
    }

    async fn with_id(
        server: &Arc<Server>,
        who: Option<&Principal>,
        id: &str,
        revision: Revision,
    ) -> Self {
        server.host.listen().await;
        let name = digest(&[owner_of(who), id.as_bytes()]);
        Self::named(
            server,
            who,
            std::array::from_fn(|place| name[place]),
            revision,
        )
    }

    /// The session of a request that has just arrived, which is counted.
    pub(crate) fn of_request(
        server: &Arc<Server>,
        who: Option<&Principal>,
        snapshot: Arc<Snapshot>,
    ) -> Self {
        server.count_request(snapshot.state.revision);
        snapshot.usage.iter().for_each(|usage| usage.note());
        Self {
            server: server.clone(),
            who: who.cloned(),
            snapshot,
        }
    }

    /// A new id and its session, which does not exist until it is [started](Self::start).
    pub(crate) async fn draft(
        server: &Arc<Server>,
        who: Option<&Principal>,
        revision: Revision,
    ) -> (String, Self) {
        let id = random::<24>();
        let session = Self::with_id(server, who, &id, revision).await;
        (id, session)
    }

    /// The caller's session with this id, if it is of one of `revisions`.
    pub(crate) async fn find(
        server: &Arc<Server>,
        who: Option<&Principal>,
        id: &str,
        revisions: &[Revision],
    ) -> Result<Self, Error> {
        let snapshot = match server.cache.get(who, id) {
            Some(snapshot) => snapshot,
            None => Box::pin(Self::load(server, who, id)).await?,
        };
        if !revisions.contains(&snapshot.state.revision) {
            return Err(refusal::no_session());
        }
        Ok(Self::of_request(server, who, snapshot))
    }

    async fn load(
        server: &Arc<Server>,
        who: Option<&Principal>,
        id: &str,
    ) -> Result<Arc<Snapshot>, Error> {
        let session = Self::with_id(server, who, id, Revision::V2026_07_28).await;
        let changes = [Signal::Changed, Signal::Ended].map(|signal| session.watch(signal));
        let (read_at, state) = (Instant::now(), session.renew().await?);
        let usage = server.activity.of(session.name());
        let snapshot = Snapshot::new(session.snapshot.digest, state, Some(usage));
        // Its handshake may be on its way to another instance.
        if snapshot.state.client.is_some() {
            let entry = cache::Entry {
                owner: who.cloned(),
                snapshot: snapshot.clone(),
                read_at,
                changes,
            };
            server.cache.insert(id, entry);
        }
        Ok(snapshot)
    }

    /// Takes the client that a handshake has described, for this request.
    pub(crate) fn set_client(&mut self, client: Client) {
        let Snapshot {
            digest,
            state,
            usage,
            ..
        } = &*self.snapshot;
        let mut state = state.clone();
        state.client = Some(client);
        self.snapshot = Snapshot::new(*digest, state, usage.clone());
    }

    pub(crate) fn who(&self) -> Option<&Principal> {
        self.who.as_ref()
    }

    pub(crate) fn name(&self) -> &Arc<str> {
        &self.snapshot.name
    }

    /// As it was when the request arrived.
    pub(crate) fn state(&self) -> &State {
        &self.snapshot.state
    }

    pub(crate) fn is_stored(&self) -> bool {
        self.snapshot.usage.is_some()
    }

    pub(crate) fn busy(&self) -> Option<Busy> {
        self.snapshot.usage.as_ref().map(Usage::busy)
    }

    /// A client that takes no stream cannot be asked anything, whatever it has declared.
    pub(crate) fn client(&self, streams: bool) -> Arc<host::Client> {
        match streams || !self.can_be_asked() {
            true => self.snapshot.client.clone(),
            false => self.state().describe_client(false),
        }
    }

    pub(crate) fn can_be_asked(&self) -> bool {
        self.snapshot.can_be_asked
    }

    pub(crate) fn revision(&self) -> Revision {
        self.state().revision
    }

    /// Waits until the token of this request expires or is revoked, and gives the error for that.
    pub(crate) async fn access_ended(&self) -> Error {
        self.server.host.access_ended(self.who()).await
    }
}
