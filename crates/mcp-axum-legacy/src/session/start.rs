//! Starts a session, within the limits on their number. At a limit, the caller's own idle
//! sessions give way, since many clients open one for each call and never delete it.

use std::time::Duration;

use http::StatusCode;
use mcp_axum::Error;
use mcp_axum::store::Change;

use super::roster::Roster;
use super::{Session, Signal, State, prefix_of};
use crate::Revision;
use crate::refusal::over_quota;

/// The sessions that one start looks at. Those in use go to the back, so the next looks further.
const MOST_CANDIDATES: usize = 64;

impl Session {
    pub(crate) async fn start(&self) -> Result<(), Error> {
        // No session gives way to one that is too large to keep.
        self.check_size(self.state())?;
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
        // Counting first keeps a flood of refused sessions from writing theirs. Counting again
        // keeps those that race from passing the limit together.
        self.make_room(roster, 1).await?;
        self.write(None, self.state()).await?;
        roster.note_use(self.name());
        if let Err(error) = self.make_room(roster, 0).await {
            roster.remove(self.name());
            self.server.sessions().remove(&self.key()).await?;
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
        let retire = |found: Option<State>| {
            let is_idle =
                |state: State| state.listener.is_none() && state.revision > Revision::V2024_11_05;
            Ok(match found.is_none_or(is_idle) {
                true => (Change::Delete, true),
                false => (Change::Keep, false),
            })
        };
        let prefix = prefix_of(&self.owner());
        let is_gone = self.server.table(&prefix).update(name, retire).await?;
        if let Some(retired) = self.sibling(name).filter(|_| is_gone) {
            retired.hint(Signal::Changed).await;
        }
        Ok(is_gone)
    }

    /// The error for the limit that `coming` more sessions would pass.
    async fn passed_limit(&self, coming: u64) -> Result<Option<Error>, Error> {
        let limits = &self.server.limits;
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
            let count = self
                .server
                .table::<State>(&prefix_of(&self.owner()))
                .count()
                .await?
                + coming;
            if count > limit {
                return Ok(Some(over_quota(status, name, limit, wait)));
            }
        }
        let limit = limits.sessions;
        let is_full = limit < u64::MAX && self.server.sessions().count().await? + coming > limit;
        Ok(is_full.then(|| over_quota(full, "sessions", limit, wait)))
    }
}
