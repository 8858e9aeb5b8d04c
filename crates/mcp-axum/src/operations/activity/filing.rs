//! Where entries lie in the store.
//!
//! | Key | Holds |
//! |---|---|
//! | `activity:new:ID` | A few entries that wait to be filed, such as one that a transaction wrote |
//! | `activity:log:CHUNK` | Up to 250 entries of one window of 10 s |
//! | `activity:by:TERM:CHUNK` | Nothing. The chunk has an entry with this tenant, subject, client, tool or outcome |
//!
//! Chunks sort by their newest entry, the latest first.

use std::collections::HashSet;
use std::time::Duration;

use foldhash::fast::RandomState;

use super::stored::Batch;
use super::{CallOutcome, Recorder, StoredEntry};
use crate::error::Error;
use crate::store::{Index, Store, Table, Write};
use crate::util::{clock, digest, hex};

pub(super) const CHUNKS: &str = "activity:log:";
pub(super) const CHUNK_SIZE: usize = 250;
/// A page that starts at a given time passes over the ids of up to this much of the log.
pub(super) const WINDOW_MS: u64 = 10_000;
/// Fewer entries than this are not worth the index records of a chunk.
const FEW: usize = 50;
const LAST_MS: u64 = (1 << 48) - 1;

/// Something that entries can be looked up by.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Term<'a> {
    Tenant(&'a str),
    Subject(&'a str),
    Client(&'a str),
    /// Both in one entry. Nearly every chunk has a busy user and a popular client apart.
    SubjectAndClient(&'a str, &'a str),
    Tool(&'a str),
    CallOutcome(CallOutcome),
}

impl<'a> Term<'a> {
    pub(super) fn of_caller(
        tenant: Option<&'a str>,
        subject: Option<&'a str>,
        client: Option<&'a str>,
    ) -> [Option<Self>; 4] {
        let both = subject
            .zip(client)
            .map(|(subject, client)| Self::SubjectAndClient(subject, client));
        [
            both,
            subject.map(Self::Subject),
            tenant.map(Self::Tenant),
            client.map(Self::Client),
        ]
    }

    pub(super) fn all_of(entry: &'a StoredEntry) -> impl Iterator<Item = Self> {
        let of_caller = entry
            .who
            .iter()
            .flat_map(|who| Self::of_caller(who.tenant(), Some(who.subject()), who.client()));
        let of_call = [
            entry.fields.tool.as_deref().map(Self::Tool),
            Some(Self::CallOutcome(entry.fields.outcome)),
        ];
        of_caller.chain(of_call).flatten()
    }

    /// The prefix of its index.
    pub(super) fn prefix(self) -> String {
        let parts = match self {
            Self::Tenant(name) => ["tenant", name, ""],
            Self::Subject(name) => ["subject", name, ""],
            Self::Client(id) => ["client", id, ""],
            Self::SubjectAndClient(name, id) => ["subject and client", name, id],
            Self::Tool(name) => ["tool", name, ""],
            Self::CallOutcome(outcome) => ["outcome", outcome.as_str(), ""],
        };
        format!(
            "activity:by:{}:",
            hex::encode(&digest::of(&parts.map(str::as_bytes))[..10])
        )
    }
}

/// What the id of a chunk starts with, if its newest entry is from this time.
pub(super) fn id_at(newest_ms: u64) -> String {
    format!("{:012x}", LAST_MS.saturating_sub(newest_ms))
}

/// The times of a chunk's oldest and newest entries.
pub(super) fn times_of(id: &str) -> Option<(u64, u64)> {
    let number = |digits| u64::from_str_radix(id.get(digits)?, 16).ok();
    let newest = LAST_MS - number(0..12)?;
    Some((newest.checked_sub(number(12..16)?)?, newest))
}

pub(super) fn chunks<'a>(store: &dyn Store) -> Table<'_, Batch<'a>> {
    Table::new(store, CHUNKS)
}

fn unfiled<'a>(store: &dyn Store) -> Table<'_, Batch<'a>> {
    Table::new(store, "activity:new:")
}

impl Recorder {
    /// The write that stores one entry, for a transaction.
    pub(crate) fn write_for(&self, entry: &StoredEntry) -> Result<Write, Error> {
        self.unfiled_write(std::slice::from_ref(entry))
    }

    /// The writes that store entries, and how many of those then wait to be filed.
    pub(super) fn writes_for(
        &self,
        entries: Vec<StoredEntry>,
    ) -> Result<(Vec<Write>, usize), Error> {
        Ok(match entries.len() {
            0 => (Vec::new(), 0),
            few @ ..FEW => (vec![self.unfiled_write(&entries)?], few),
            _ => (self.chunk_writes(entries)?, 0),
        })
    }

    fn unfiled_write(&self, entries: &[StoredEntry]) -> Result<Write, Error> {
        let (at_ms, id) = entries[0].fields.position();
        let (id, batch) = (format!("{at_ms:012x}{id:016x}"), Batch::of(entries));
        unfiled(&*self.store).put(&id, None, &batch, self.settings.retention)
    }

    fn chunk_writes(&self, mut entries: Vec<StoredEntry>) -> Result<Vec<Write>, Error> {
        entries.sort_by_key(|entry| entry.fields.position());
        let windows =
            entries.chunk_by(|a, b| a.fields.at_ms / WINDOW_MS == b.fields.at_ms / WINDOW_MS);
        let (store, mut writes) = (&*self.store, Vec::new());
        for chunk in windows.flat_map(|window| window.chunks(CHUNK_SIZE)) {
            let (oldest, newest) = (chunk[0].fields.at_ms, chunk[chunk.len() - 1].fields.at_ms);
            let unique = hex::encode(digest::random::<6>());
            let id = format!("{}{:04x}{unique}", id_at(newest), newest - oldest);
            let age = Duration::from_millis(clock::now_ms().saturating_sub(newest));
            let lifetime = self.settings.retention.saturating_sub(age);
            writes.push(chunks(store).put(&id, None, &Batch::of(chunk), lifetime)?);
            let terms: HashSet<_, RandomState> = chunk.iter().flat_map(Term::all_of).collect();
            let listing = |term: Term<'_>| Index::new(store, &term.prefix()).put(&id, lifetime);
            writes.extend(terms.into_iter().map(listing));
        }
        Ok(writes)
    }

    /// Moves the entries that any instance has left unfiled into chunks, and says whether more may be left.
    pub(super) async fn file(&self, rounds: usize) -> Result<bool, Error> {
        for _ in 0..rounds {
            if !self.file_some().await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn file_some(&self) -> Result<bool, Error> {
        let table = unfiled(&*self.store);
        let rows = self
            .background
            .run_upkeep(table.rows("", CHUNK_SIZE))
            .await?;
        if rows.is_empty() {
            return Ok(false);
        }
        let (is_full, mut entries, mut deletes) =
            (rows.len() == CHUNK_SIZE, Vec::new(), Vec::new());
        for (id, row) in rows {
            deletes.push(table.delete(&id, row.version));
            entries.extend(row.value.into_entries());
        }
        // In this order a store with no transactions can double an entry, and cannot lose one.
        let mut writes = self.chunk_writes(entries)?;
        writes.append(&mut deletes);
        Ok(!self.write_all(&writes).await? || is_full)
    }
}
