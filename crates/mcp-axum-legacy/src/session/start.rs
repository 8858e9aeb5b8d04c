//! Starts a session, within the limits on their number. At a limit an idle session is evicted,
//! since many clients open one for each call and never delete it.

use std::time::Duration;

use http::StatusCode;
use mcp_axum::Error;
use mcp_axum::store::{Change, StoreError};
use tokio::time::Instant;

use super::census::anonymous;
use super::record::prefix_of;
use super::roster::Roster;
use super::{Session, Signal, State};
use crate::Revision;
use crate::refusal::over_quota;

/// The sessions of one owner that a start looks at. Those in use go to the back, so the next looks
/// further.
const MOST_CANDIDATES: usize = 64;
/// The other owners that it looks at.
const MOST_OWNERS: usize = 8;
/// More than one is evicted where a limit was passed, as when it has been lowered.
const MOST_EVICTED: u64 = 2;

impl Session {
    pub(crate) async fn start(&self) -> Result<(), Error> {
        // No session is evicted for one that is too large to keep.
        self.check_size(self.state())?;
        if self.server.limits.counts_sessions() {
            self.start_within_limits().await?;
        } else {
            self.write(None, self.state()).await?;
        }
        let revision = self.revision().as_str();
        metrics::counter!("mcp.server.sessions", "mcp.protocol.version" => revision).increment(1);
        self.server.renewals.add(self.name());
        self.server.count_request(self.revision());
        Ok(())
    }

    /// It is stored before it is counted, so that starts which race cannot pass a limit together.
    async fn start_within_limits(&self) -> Result<(), Error> {
        let (server, owner) = (&self.server, self.owner());
        let arrived = Instant::now();
        let mut failed_at = server.roster_locks.lock(&owner).await;
        // In an outage, those who waited must not each wait out the store's timeout in turn.
        if failed_at.is_some_and(|time| time > arrived) {
            return Err(StoreError::new("the store has just refused a session").into());
        }
        let stored = async {
            let roster = Roster::open(server, &owner).await?;
            self.write(None, self.state()).await.map(|_| roster)
        };
        let stored: Result<_, Error> = stored.await;
        let mut roster = stored.inspect_err(|_| *failed_at = Some(Instant::now()))?;
        let admitted = self.make_room(&mut roster).await;
        if admitted.is_ok() {
            roster.note_use(self.name());
        } else if server.sessions().remove(&self.key()).await.is_ok() {
            server.census.subtract(&owner).await;
        }
        roster.save().await;
        admitted
    }

    async fn make_room(&self, roster: &mut Roster) -> Result<(), Error> {
        let (server, limits) = (&self.server, &self.server.limits);
        let refusal = |status, name, limit| {
            over_quota(
                status,
                name,
                limit,
                limits.idle_time.min(Duration::from_secs(60)),
            )
        };
        let full = StatusCode::SERVICE_UNAVAILABLE;
        let totals = server.census.add(server, self.who().is_none()).await?;
        let (owned, limit, status, name) = match self.who() {
            Some(_) => (
                server
                    .table::<State>(&prefix_of(&roster.owner))
                    .count()
                    .await?,
                limits.sessions_per_principal,
                StatusCode::TOO_MANY_REQUESTS,
                "sessions_per_principal",
            ),
            None => (
                totals.anonymous,
                server.anonymous_sessions(),
                full,
                "sessions",
            ),
        };
        if owned > limit {
            return match self.evict(roster, owned - limit).await? {
                true => Ok(()),
                false => Err(refusal(status, name, limit)),
            };
        }
        let excess = totals.all.saturating_sub(limits.sessions);
        // Anyone can be anonymous, so those sessions go first, and evict no principal's.
        let has_room = excess == 0
            || match self.who() {
                None => self.evict(roster, excess).await?,
                Some(_) => {
                    (totals.anonymous > 0 && self.evict_from(&anonymous(), excess).await?)
                        || self.evict_from_largest(roster, owned, excess).await?
                }
            };
        match has_room {
            true => Ok(()),
            false => Err(refusal(full, "sessions", limits.sessions)),
        }
    }

    /// Takes from whoever has the most, and never from one who has fewer than the `owned` that this
    /// caller would have. So callers who hoard sessions push out only each other's.
    async fn evict_from_largest(
        &self,
        own: &mut Roster,
        owned: u64,
        excess: u64,
    ) -> Result<bool, Error> {
        let census = &self.server.census;
        for _ in 0..MOST_OWNERS {
            let largest = census.next_to_evict(owned).await;
            let Some(owner) = largest else { break };
            let evicted = match owner == own.owner {
                true => self.evict(own, excess).await?,
                false => self.evict_from(&owner, excess).await?,
            };
            if evicted {
                return Ok(true);
            }
            census.pass_over(&owner).await;
        }
        self.evict(own, excess).await
    }

    /// It takes no lock, for which a newcomer would wait behind all of that owner's starts.
    async fn evict_from(&self, owner: &str, excess: u64) -> Result<bool, Error> {
        let mut roster = Roster::open(&self.server, owner).await?;
        let mut evicted = self.evict(&mut roster, excess).await;
        // Only anonymous callers usually have more sessions than a roster lists.
        if matches!(evicted, Ok(false)) && owner == anonymous() {
            let prefix = prefix_of(owner);
            let names = self
                .server
                .table::<State>(&prefix)
                .ids("", MOST_CANDIDATES)
                .await?;
            evicted = self.evict_among(names, &mut roster, excess).await;
        }
        self.server.write_in_background(roster.save()).await;
        evicted
    }

    /// Deletes the owner's idle sessions that have gone unused the longest, and says whether it
    /// found any. They are not told to end, so a call that is running on another instance still
    /// gets its result.
    async fn evict(&self, roster: &mut Roster, excess: u64) -> Result<bool, Error> {
        self.evict_among(roster.by_age(MOST_CANDIDATES), roster, excess)
            .await
    }

    async fn evict_among(
        &self,
        names: Vec<String>,
        roster: &mut Roster,
        excess: u64,
    ) -> Result<bool, Error> {
        let (server, prefix, mut evicted) = (&self.server, prefix_of(&roster.owner), 0);
        for name in names {
            let is_idle = |state: &State| {
                state.listener.is_none()
                    && state.revision > Revision::V2024_11_05
                    && !server.activity.is_busy(&name)
            };
            let delete_if_idle = |found: Option<State>| {
                Ok(match found.as_ref().map(is_idle) {
                    Some(true) => (Change::Delete, Some(true)),
                    kept => (Change::Keep, kept),
                })
            };
            match server.table(&prefix).update(&name, delete_if_idle).await? {
                None => roster.remove(&name),
                Some(false) => roster.note_use(&name),
                Some(true) => {
                    roster.remove(&name);
                    server.census.subtract(&roster.owner).await;
                    if let Some(session) = self.sibling(&name) {
                        session.signal_locally(Signal::Changed);
                        server
                            .write_in_background(async move { session.hint(Signal::Changed).await })
                            .await;
                    }
                    evicted += 1;
                }
            }
            if evicted == excess.min(MOST_EVICTED) {
                break;
            }
        }
        Ok(evicted > 0)
    }
}
