//! Starts a session, within the limits on their number. At a limit, the caller's own idle
//! sessions give way, since many clients open one for each call and never delete it.

use std::time::Duration;

use http::StatusCode;
use mcp_axum::Error;
use mcp_axum::store::record::decode;

use mcp_axum::store::Write;

use super::roster::Roster;
use super::{PREFIX, Session, Signal, State};
use crate::Revision;
use crate::refusal::over_quota;

/// The sessions that one start looks at. Those in use go to the back, so the next looks further.
const MOST_CANDIDATES: usize = 64;

impl Session {
    pub(crate) async fn start(&self) -> Result<(), Error> {
        if self.server.limits.counts_sessions() {
            let mut roster = Roster::open(self).await?;
            let started = self.start_within_limits(&mut roster).await;
            roster.save().await;
            started?;
        } else {
            self.write(None, self.state()).await?;
        }
        let revision = self.revision().as_str();
        metrics::counter!("mcp.server.sessions", "mcp.protocol.version" => revision).increment(1);
        self.server.renewals.add(self.name());
        self.server.count_request(self.revision());
        Ok(())
    }

    async fn start_within_limits(&self, roster: &mut Roster<'_>) -> Result<(), Error> {
        // No session gives way to one that is too large to keep.
        self.encode(self.state())?;
        // Counting first keeps a flood of refused sessions from writing theirs. Counting again
        // keeps those that race from passing the limit together.
        self.make_room(roster, 1).await?;
        self.write(None, self.state()).await?;
        roster.note_use(self.name());
        if let Err(error) = self.make_room(roster, 0).await {
            roster.remove(self.name());
            self.delete(&self.key()).await?;
            return Err(error);
        }
        Ok(())
    }

    async fn make_room(&self, roster: &mut Roster<'_>, coming: u64) -> Result<(), Error> {
        let Some(mut refusal) = self.passed_limit(coming).await? else {
            return Ok(());
        };
        let others = roster.by_age().into_iter();
        let others = others.filter(|name| **name != **self.name());
        for name in others.take(MOST_CANDIDATES) {
            if !self.retire(&name).await? {
                roster.note_use(&name);
                continue;
            }
            roster.remove(&name);
            match self.passed_limit(coming).await? {
                Some(still) => refusal = still,
                None => return Ok(()),
            }
        }
        Err(refusal)
    }

    /// Deletes another session of this owner unless it is in use, and says whether it is gone.
    /// It is not told to end, so a call that is running on another instance still gets its result.
    async fn retire(&self, name: &str) -> Result<bool, Error> {
        if self.server.activity.is_busy(name) {
            return Ok(false);
        }
        let (store, key) = (self.server.store(), self.owner_prefix() + name);
        let Some(record) = store.get(&key).await? else {
            return Ok(true);
        };
        let is_idle = decode::<State>(&record)
            .is_ok_and(|state| state.listener.is_none() && state.revision > Revision::V2024_11_05);
        let is_gone = is_idle
            && (store.write(&Write::delete(&key, record.version)).await?
                || store.get(&key).await?.is_none());
        if let Some(retired) = self.sibling(name).filter(|_| is_gone) {
            retired.hint(Signal::Changed).await;
        }
        Ok(is_gone)
    }

    /// The error for the limit that `coming` more sessions would pass.
    async fn passed_limit(&self, coming: u64) -> Result<Option<Error>, Error> {
        let (limits, store) = (&self.server.limits, self.server.store());
        let (full, busy) = (
            StatusCode::SERVICE_UNAVAILABLE,
            StatusCode::TOO_MANY_REQUESTS,
        );
        let wait = limits.idle_time.min(Duration::from_secs(60));
        let (status, name, limit) = match self.who() {
            Some(_) => (
                busy,
                "sessions_per_principal",
                limits.sessions_per_principal,
            ),
            None if self.server.host.authenticates() => {
                (full, "sessions", limits.sessions.div_ceil(2))
            }
            None => (full, "sessions", u64::MAX),
        };
        if limit < u64::MAX {
            let count = store.count(&self.owner_prefix()).await? + coming;
            if count > limit {
                return Ok(Some(over_quota(status, name, limit, wait)));
            }
        }
        let limit = limits.sessions;
        let is_full = limit < u64::MAX && store.count(PREFIX).await? + coming > limit;
        Ok(is_full.then(|| over_quota(full, "sessions", limit, wait)))
    }
}
