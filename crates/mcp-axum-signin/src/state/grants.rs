//! The grants, and each user's bounded list of them.
//!
//! A grant is listed before it has a token, and deleted before it is unlisted. So wherever a write
//! stops, the user can revoke every grant that works.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Duration;

use mcp_axum::store::Change;
use serde::{Deserialize, Serialize};

use super::{ClientLabel, Grant, RecordStore, Records};
use crate::user::Identity;
use crate::{Unavailable, clock};

const MAX_PER_USER: usize = 100;
const LATEST: usize = 8;
/// How long a grant lasts until it is listed.
const UNLISTED_TIME: Duration = Duration::from_secs(60);
/// How often the use of a grant is noted.
const USE_INTERVAL: Duration = Duration::from_secs(60);

/// One grant in a user's list. The grant itself may have ended.
#[derive(Clone, Serialize, Deserialize)]
struct ListEntry {
    grant: String,
    /// A digest of the client's id.
    app: String,
    ends_at: u64,
}

/// The grants that have been read while making room, with `None` for one that has ended.
type Seen = HashMap<String, Option<Grant>>;

#[derive(Clone)]
pub(crate) struct GrantStore {
    grants: Records<Grant>,
    lists: Records<Vec<ListEntry>>,
    idle_time: Duration,
}

impl GrantStore {
    pub(crate) fn new(records: &RecordStore, idle_time: Duration) -> Self {
        Self {
            grants: records.table("grant:"),
            lists: records.table("user:"),
            idle_time,
        }
    }

    pub(crate) async fn get(&self, id: &str) -> Result<Option<Grant>, Unavailable> {
        self.grants.get(id).await
    }

    /// Changes a grant, unless it has ended. `change` says whether to save it, and may run again.
    pub(crate) async fn update<R>(
        &self,
        id: &str,
        mut change: impl FnMut(&mut Grant) -> (bool, R),
    ) -> Result<Option<R>, Unavailable> {
        let apply = |found: Option<Grant>| {
            let Some(mut grant) = found else {
                return (Change::Keep, None);
            };
            let (saves, result) = change(&mut grant);
            let end = clock::after(grant.used_at, self.idle_time).min(grant.ends_at);
            match saves {
                true => (Change::Put(grant, clock::until(end)), Some(result)),
                false => (Change::Keep, Some(result)),
            }
        };
        self.grants.update(id, apply).await
    }

    /// Notes in the background that a grant is in use, unless that was noted lately.
    pub(crate) fn note_use(&self, id: &str, grant: &Grant) {
        let is_due = |grant: &Grant| clock::after(grant.active_at(), USE_INTERVAL) <= clock::now();
        if is_due(grant) {
            let (grants, id) = (self.clone(), id.to_owned());
            tokio::spawn(async move {
                let note = |grant: &mut Grant| {
                    let saves = is_due(grant);
                    grant.called_at = Some(clock::now());
                    (saves, ())
                };
                grants.update(&id, note).await
            });
        }
    }

    /// Says whether this call was the one that ended it.
    pub(crate) async fn delete(&self, id: &str) -> Result<bool, Unavailable> {
        self.grants.remove_if(id, |_| true).await
    }

    /// The user's grants, the oldest first.
    pub(crate) async fn of(&self, person: &Identity) -> Result<Vec<(String, Grant)>, Unavailable> {
        let entries = self.lists.get(&person.id()).await?.unwrap_or_default();
        self.live(entries.iter(), usize::MAX).await
    }

    /// The user's last few grants to a client, the newest first.
    pub(crate) async fn latest(
        &self,
        person: &Identity,
        client: &ClientLabel,
    ) -> Result<Vec<(String, Grant)>, Unavailable> {
        let mut entries = self.lists.get(&person.id()).await?.unwrap_or_default();
        let client = client.digest();
        entries.retain(|entry| entry.app == client);
        self.live(entries.iter().rev(), LATEST).await
    }

    async fn live(
        &self,
        entries: impl Iterator<Item = &ListEntry>,
        most: usize,
    ) -> Result<Vec<(String, Grant)>, Unavailable> {
        let mut live = Vec::new();
        for ListEntry { grant: id, .. } in entries {
            live.extend(self.get(id).await?.map(|grant| (id.clone(), grant)));
            if live.len() == most {
                break;
            }
        }
        Ok(live)
    }

    /// Stores a grant and lists it. `on_evicted` hears of each that is deleted to make room.
    pub(crate) async fn add(
        &self,
        id: &str,
        grant: &Grant,
        on_evicted: impl Fn(&str, &Grant),
    ) -> Result<(), Unavailable> {
        // This replaces what a failed attempt with the same id has left.
        let unlisted = |_| (Change::Put(grant.clone(), UNLISTED_TIME), ());
        self.grants.update(id, unlisted).await?;
        let mut seen = Seen::new();
        // Each round that does not list it has let another sign-in of this user through.
        for _ in 0..MAX_PER_USER {
            let Some(full) = self.list(id, grant, &seen).await? else {
                return self.update(id, |_| (true, ())).await.map(drop);
            };
            for entry in &full {
                if !seen.contains_key(&entry.grant) {
                    seen.insert(entry.grant.clone(), self.get(&entry.grant).await?);
                }
            }
            while let Some((victim, grant)) = least_needed(&full, &seen) {
                if self.delete(victim).await? {
                    on_evicted(victim, grant);
                }
                seen.insert(victim.clone(), None);
            }
        }
        Err(Unavailable::new("one user has too many sign-ins at once"))
    }

    /// Adds a grant to its user's list, or else gives the list, which is full.
    async fn list(
        &self,
        id: &str,
        grant: &Grant,
        seen: &Seen,
    ) -> Result<Option<Vec<ListEntry>>, Unavailable> {
        let add = |entries: Option<Vec<ListEntry>>| {
            let mut entries = entries.unwrap_or_default();
            entries.retain(|entry| {
                let has_ended = matches!(seen.get(&entry.grant), Some(None));
                entry.ends_at > clock::now() && entry.grant != id && !has_ended
            });
            if entries.len() >= MAX_PER_USER {
                return (Change::Keep, Some(entries));
            }
            entries.push(ListEntry {
                grant: id.to_owned(),
                app: grant.client.digest(),
                ends_at: grant.ends_at,
            });
            let last_end = entries.iter().map(|entry| entry.ends_at).max();
            let lifetime = clock::until(last_end.unwrap_or_default());
            (Change::Put(entries, lifetime), None)
        };
        self.lists.update(&grant.person.id(), add).await
    }
}

/// If a list is full of live grants, the app with the most loses the one that it used longest ago.
fn least_needed<'a, 'b>(list: &'a [ListEntry], seen: &'b Seen) -> Option<(&'a String, &'b Grant)> {
    let live = list.iter().filter_map(|entry| {
        let grant = seen.get(&entry.grant)?.as_ref()?;
        Some((&entry.grant, grant, grant.app_id()))
    });
    let live: Vec<_> = live.collect();
    if live.len() < MAX_PER_USER {
        return None;
    }
    let share = |app: &String| live.iter().filter(|(.., other)| other == app).count();
    let least =
        (live.iter()).min_by_key(|(_, grant, app)| (Reverse(share(app)), grant.active_at()));
    least.map(|(id, grant, _)| (*id, *grant))
}
