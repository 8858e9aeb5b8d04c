//! What users have granted. A token is good only while its grant's record exists.

use std::cmp::Reverse;
use std::time::Duration;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::records::{ATTEMPTS, contended};
use super::{Chain, Records, Stored};
use crate::scopes::Access;
use crate::user::Person;
use crate::{Unavailable, clock};

const MAX_PER_USER: usize = 100;

/// A client, as people see it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Label {
    pub(crate) id: String,
    pub(crate) name: String,
    /// The host of its metadata document.
    pub(crate) publisher: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Grant {
    pub(crate) person: Person,
    pub(crate) client: Label,
    pub(crate) destination: String,
    pub(crate) access: Access,
    /// By which a second use of the code shows that it is more than a look at the browser's history.
    pub(crate) challenge: String,
    /// Whether the client signed for the code, and so must sign for each refresh.
    pub(crate) is_signed: bool,
    pub(crate) chain: Chain,
    pub(crate) made_at: u64,
    pub(crate) used_at: u64,
    pub(crate) ends_at: u64,
}

/// In a user's index, which may still name a grant that has ended.
#[derive(Serialize, Deserialize)]
struct Entry {
    grant: String,
    ends_at: u64,
}

#[derive(Clone)]
pub(crate) struct Grants {
    pub(crate) records: Records,
    pub(crate) idle_time: Duration,
}

fn key(id: &str) -> String {
    format!("grant:{id}")
}

fn index_key(person: &Person) -> String {
    format!("user:{}", person.id())
}

impl Grants {
    pub(crate) async fn get(&self, id: &str) -> Result<Option<Stored<Grant>>, Unavailable> {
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

    pub(crate) async fn of(&self, person: &Person) -> Result<Vec<(String, Grant)>, Unavailable> {
        let (entries, _) = self.records.list(&index_key(person)).await?;
        self.live(&entries).await
    }

    async fn live(&self, entries: &[Entry]) -> Result<Vec<(String, Grant)>, Unavailable> {
        let mut live = Vec::new();
        for Entry { grant, .. } in entries {
            let found = self.get(grant).await?;
            live.extend(found.map(|stored| (grant.clone(), stored.value)));
        }
        Ok(live)
    }

    /// Adds a saved grant to its user's index. No token may be issued before this, or the user
    /// could not revoke it.
    pub(crate) async fn index(&self, id: &str, grant: &Grant) -> Result<(), Unavailable> {
        let key = index_key(&grant.person);
        for _ in 0..ATTEMPTS {
            let (mut entries, version) = self.records.list::<Entry>(&key).await?;
            entries.retain(|entry| entry.ends_at > clock::now() && entry.grant != id);
            if entries.len() >= MAX_PER_USER {
                self.make_room(&mut entries).await?;
            }
            entries.push(Entry {
                grant: id.to_owned(),
                ends_at: grant.ends_at,
            });
            let last_end = entries.iter().map(|entry| entry.ends_at).max();
            let lifetime = clock::until(last_end.unwrap_or_default());
            if self.records.put(&key, version, &entries, lifetime).await? {
                return Ok(());
            }
        }
        Err(contended())
    }

    /// If none has ended, the client with the most grants loses the one that it used longest ago.
    async fn make_room(&self, entries: &mut Vec<Entry>) -> Result<(), Unavailable> {
        let mut live = self.live(entries).await?;
        let share = |grant: &Grant| {
            let is_sibling = |(_, other): &&(_, Grant)| other.client.id == grant.client.id;
            live.iter().filter(is_sibling).count()
        };
        let ranks = live
            .iter()
            .map(|(_, grant)| (Reverse(share(grant)), grant.used_at));
        let least = ranks.enumerate().min_by_key(|(_, rank)| *rank);
        if let Some((position, _)) = least.filter(|_| live.len() >= MAX_PER_USER) {
            self.delete(&live.remove(position).0).await?;
        }
        entries.retain(|entry| live.iter().any(|(id, _)| *id == entry.grant));
        Ok(())
    }
}
