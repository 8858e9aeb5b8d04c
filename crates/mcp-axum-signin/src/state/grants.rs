//! What users have granted. A token is good only while its grant's record exists.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::time::Duration;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::records::{ATTEMPTS, contended};
use super::{RecordStore, RefreshTokens, Versioned};
use crate::scopes::GrantedScopes;
use crate::user::Identity;
use crate::{Unavailable, clock, secret};

const MAX_PER_USER: usize = 100;
const LATEST: usize = 8;

/// A client's id, and what the pages show of it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ClientLabel {
    pub(crate) id: String,
    pub(crate) name: String,
    /// The host of its metadata document.
    pub(crate) publisher: Option<String>,
}

impl ClientLabel {
    /// A digest of the client's id, short enough for a URL.
    pub(crate) fn app_id(&self) -> String {
        secret::short_digest(&[&self.id])
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Grant {
    pub(crate) person: Identity,
    pub(crate) client: ClientLabel,
    pub(crate) destination: String,
    pub(crate) access: GrantedScopes,
    /// The PKCE challenge. A replayed code ends the grant only with the matching verifier.
    pub(crate) challenge: String,
    /// Whether the client signed for the code, and so must sign for each refresh.
    pub(crate) is_signed: bool,
    /// The key set that the client last signed with, for when its host is down.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) client_keys: Option<String>,
    pub(crate) chain: RefreshTokens,
    pub(crate) made_at: u64,
    pub(crate) used_at: u64,
    pub(crate) ends_at: u64,
}

/// One grant in a user's list of grants. The grant itself may have ended.
#[derive(Serialize, Deserialize)]
struct IndexEntry {
    grant: String,
    app: String,
    ends_at: u64,
}

#[derive(Default)]
struct Cleanup {
    /// The entries to drop, which include the evicted.
    ended: HashSet<String>,
    evicted: Vec<(String, Grant)>,
}

#[derive(Clone)]
pub(crate) struct GrantStore {
    pub(crate) records: RecordStore,
    pub(crate) idle_time: Duration,
}

fn key(id: &str) -> String {
    format!("grant:{id}")
}

fn index_key(person: &Identity) -> String {
    format!("user:{}", person.id())
}

impl GrantStore {
    pub(crate) async fn get(&self, id: &str) -> Result<Option<Versioned<Grant>>, Unavailable> {
        self.records.get(&key(id)).await
    }

    pub(crate) async fn save(
        &self,
        id: &str,
        expected: Option<i64>,
        grant: &Grant,
    ) -> Result<bool, Unavailable> {
        let lifetime = self.idle_time.min(clock::until(grant.ends_at));
        self.records.put(&key(id), expected, grant, lifetime).await
    }

    pub(crate) async fn delete(&self, id: &str) -> Result<(), Unavailable> {
        self.records
            .delete_if(&key(id), |_: &IgnoredAny| true)
            .await
    }

    pub(crate) async fn of(&self, person: &Identity) -> Result<Vec<(String, Grant)>, Unavailable> {
        let (entries, _) = self.records.list(&index_key(person)).await?;
        self.live(entries.iter(), usize::MAX).await
    }

    /// The user's last few grants to a client. Each took over the scopes of those before it.
    pub(crate) async fn latest(
        &self,
        person: &Identity,
        client: &ClientLabel,
    ) -> Result<Vec<(String, Grant)>, Unavailable> {
        let (mut entries, _) = self.records.list::<IndexEntry>(&index_key(person)).await?;
        let app = client.app_id();
        entries.retain(|entry| entry.app == app);
        self.live(entries.iter().rev(), LATEST).await
    }

    async fn live(
        &self,
        entries: impl Iterator<Item = &IndexEntry>,
        most: usize,
    ) -> Result<Vec<(String, Grant)>, Unavailable> {
        let mut live = Vec::new();
        for IndexEntry { grant, .. } in entries {
            let found = self.get(grant).await?;
            live.extend(found.map(|stored| (grant.clone(), stored.value)));
            if live.len() == most {
                break;
            }
        }
        Ok(live)
    }

    /// Adds a saved grant to its user's index. No token may be issued before this, or the user
    /// could not revoke it. Gives the grants that were deleted to make room.
    pub(crate) async fn index(
        &self,
        id: &str,
        grant: &Grant,
    ) -> Result<Vec<(String, Grant)>, Unavailable> {
        let key = index_key(&grant.person);
        // Not in each attempt, since it reads every grant. A race can pass the limit until the next.
        let Cleanup { ended, evicted } = self.make_room(&key).await?;
        for _ in 0..ATTEMPTS {
            let (mut entries, version) = self.records.list::<IndexEntry>(&key).await?;
            entries.retain(|entry| {
                entry.ends_at > clock::now() && entry.grant != id && !ended.contains(&entry.grant)
            });
            entries.push(IndexEntry {
                grant: id.to_owned(),
                app: grant.client.app_id(),
                ends_at: grant.ends_at,
            });
            let last_end = entries.iter().map(|entry| entry.ends_at).max();
            let lifetime = clock::until(last_end.unwrap_or_default());
            if self.records.put(&key, version, &entries, lifetime).await? {
                return Ok(evicted);
            }
        }
        Err(contended())
    }

    /// Gives the grants of a full index that have ended. If there are too few, the client with the
    /// most grants loses the one that it used longest ago.
    async fn make_room(&self, key: &str) -> Result<Cleanup, Unavailable> {
        let (entries, _) = self.records.list::<IndexEntry>(key).await?;
        if entries.len() < MAX_PER_USER {
            return Ok(Cleanup::default());
        }
        let mut live = self.live(entries.iter(), usize::MAX).await?;
        let mut evicted = Vec::new();
        while live.len() >= MAX_PER_USER {
            let (id, grant) = live.remove(least_needed(&live));
            self.delete(&id).await?;
            evicted.push((id, grant));
        }
        let mut ended: HashSet<_> = entries.into_iter().map(|entry| entry.grant).collect();
        for (id, _) in &live {
            ended.remove(id);
        }
        Ok(Cleanup { ended, evicted })
    }
}

fn least_needed(grants: &[(String, Grant)]) -> usize {
    let mut shares = HashMap::<&str, usize>::new();
    for (_, grant) in grants {
        *shares.entry(&grant.client.id).or_default() += 1;
    }
    let rank = |grant: &Grant| (Reverse(shares[&*grant.client.id]), grant.used_at);
    let least = (0..grants.len()).min_by_key(|position| rank(&grants[*position].1));
    least.unwrap_or_default()
}
