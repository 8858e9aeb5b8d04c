//! Reads a page of the log. The work is bounded by the page, whatever the size of the log.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::Serialize;

use super::filing::{CHUNKS, Term, WINDOW_MS, chunks, id_at, times_of};
use super::{CallOutcome, EntryKind, LogEntry, Recorder, StoredEntry};
use crate::auth::Principal;
use crate::error::Error;
use crate::operations::tenant_scope::TenantScope;
use crate::store::{Index, Store, StoreError};
use crate::util::clock;

const MOST_ENTRIES: usize = 1000;
/// A page ends early after this many reads of the store, and one more for each entry that it may have.
const MOST_READS: usize = 200;
const IDS_AT_ONCE: usize = 128;

/// Which entries [`Operations::activity`](crate::operations::Operations::activity) gives. The default
/// is the latest 100 of all.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct LogFilter {
    tenant: Option<String>,
    subject: Option<String>,
    client: Option<String>,
    tool: Option<String>,
    outcome: Option<CallOutcome>,
    principal: Option<Principal>,
    since_ms: u64,
    until_ms: Option<u64>,
    after: Option<String>,
    limit: Option<usize>,
}

fn millis(time: SystemTime) -> u64 {
    clock::millis(time.duration_since(UNIX_EPOCH).unwrap_or_default())
}

impl LogFilter {
    /// Only those of this tenant, of any issuer.
    pub fn tenant(mut self, tenant: impl Into<String>) -> Self {
        self.tenant = Some(tenant.into());
        self
    }

    /// Only those of this subject, of any issuer.
    pub fn subject(mut self, subject: impl Into<String>) -> Self {
        self.subject = Some(subject.into());
        self
    }

    /// Only those of this issuer, subject and tenant.
    pub fn principal(mut self, who: &Principal) -> Self {
        self.principal = Some(who.clone());
        self.subject(who.subject())
    }

    /// Only those of this OAuth client.
    pub fn client(mut self, client: impl Into<String>) -> Self {
        self.client = Some(client.into());
        self
    }

    /// Only those of this tool.
    pub fn tool(mut self, tool: impl Into<String>) -> Self {
        self.tool = Some(tool.into());
        self
    }

    /// Only those that ended so.
    pub fn outcome(mut self, outcome: CallOutcome) -> Self {
        self.outcome = Some(outcome);
        self
    }

    /// Only those that began at this time or later.
    pub fn since(mut self, time: SystemTime) -> Self {
        self.since_ms = millis(time);
        self
    }

    /// Only those that began before this time.
    pub fn until(mut self, time: SystemTime) -> Self {
        self.until_ms = Some(millis(time));
        self
    }

    /// The page after the one that gave this cursor.
    pub fn after(mut self, cursor: impl Into<String>) -> Self {
        self.after = Some(cursor.into());
        self
    }

    /// At most this many on a page, up to 1,000.
    pub fn limit(mut self, limit: usize) -> Self {
        self.limit = Some(limit);
        self
    }

    fn terms<'a>(&'a self, scope: Option<&'a TenantScope>) -> Vec<Term<'a>> {
        let [tenant, subject, client] =
            [&self.tenant, &self.subject, &self.client].map(Option::as_deref);
        let others = [
            scope.map(|scope| Term::Tenant(&scope.name)),
            self.tool.as_deref().map(Term::Tool),
            self.outcome.map(Term::CallOutcome),
        ];
        Term::of_caller(tenant, subject, client)
            .into_iter()
            .chain(others)
            .flatten()
            .collect()
    }
}

/// One page of the log.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct LogPage {
    /// The newest first. With several filters, a page can be short or empty before the last.
    pub entries: Vec<LogEntry>,
    /// For [`LogFilter::after`], unless this is the last page.
    pub next_cursor: Option<String>,
}

/// Where a page starts: before which position, and at which chunk's newest time.
#[derive(Clone, Copy)]
struct Cursor {
    before: (u64, u64),
    chunks_from: u64,
}

impl Cursor {
    fn of(filter: &LogFilter) -> Result<Self, Error> {
        let until = filter.until_ms.unwrap_or(u64::MAX);
        // A chunk holds the entries of one window.
        let end_of_window = |ms: u64| ms.saturating_add(WINDOW_MS - ms % WINDOW_MS);
        let first = Self {
            before: (until, 0),
            chunks_from: end_of_window(until),
        };
        let Some(text) = filter.after.as_deref().filter(|text| !text.is_empty()) else {
            return Ok(first);
        };
        let numbers = text.splitn(3, '-').map(|it| u64::from_str_radix(it, 16));
        match numbers.collect::<Result<Vec<_>, _>>().as_deref() {
            Ok(&[at_ms, id, chunks_from]) => Ok(Self {
                before: first.before.min((at_ms, id)),
                chunks_from: chunks_from.min(end_of_window(until.min(at_ms))),
            }),
            _ => Err(Error::invalid(
                "The cursor is not one that this log gave out.",
            )),
        }
    }
}

pub(crate) async fn page(
    recorder: &Arc<Recorder>,
    filter: &LogFilter,
    scope: Option<&TenantScope>,
) -> Result<LogPage, Error> {
    let (cursor, terms) = (Cursor::of(filter)?, filter.terms(scope));
    if filter.after.is_none() {
        recorder.file_all().await?;
    }
    let limit = filter.limit.unwrap_or(100).clamp(1, MOST_ENTRIES);
    let oldest_kept = clock::now_ms().saturating_sub(clock::millis(recorder.settings.retention));
    let since = filter.since_ms.max(oldest_kept);
    let is_wanted = |entry: &StoredEntry| {
        let owner = entry.who.as_ref().map(Principal::identity_hash);
        entry.fields.at_ms >= since
            && entry.fields.position() < cursor.before
            && terms
                .iter()
                .all(|term| Term::all_of(entry).any(|own| own == *term))
            && (filter.principal.as_ref()).is_none_or(|who| Some(who.identity_hash()) == owner)
            && scope.is_none_or(|scope| is_within(scope, entry))
    };

    let store = &*recorder.store;
    let mut candidates = Candidates::new(store, &terms, id_at(cursor.chunks_from));
    // Each with its chunk's newest time. No chunk that is still unread has an entry after `horizon`.
    let (mut found, mut horizon) = (Vec::<(StoredEntry, u64)>::new(), None);
    while let Some((id, is_in_all)) = candidates.next().await? {
        let Some((oldest, newest)) = times_of(&id).filter(|(_, newest)| *newest >= since) else {
            break;
        };
        let has_moved_on = newest + 1 < cursor.before.0.min(cursor.chunks_from);
        if found
            .iter()
            .filter(|(it, _)| it.fields.at_ms > newest)
            .count()
            >= limit
            || (candidates.reads >= MOST_READS + limit && has_moved_on)
        {
            horizon = Some(newest);
            break;
        }
        if is_in_all && oldest <= cursor.before.0 {
            candidates.reads += 1;
            let entries = chunks(store).get(&id).await?.into_iter();
            let entries = entries.flat_map(|row| row.value.into_entries());
            found.extend(entries.filter(is_wanted).map(|entry| (entry, newest)));
            // A store in memory never waits.
            tokio::task::yield_now().await;
        }
    }
    Ok(cut(found, horizon, limit))
}

/// An operator's change for a tenant's name has no issuer.
fn is_within(scope: &TenantScope, entry: &StoredEntry) -> bool {
    let is_for_name =
        |who: &Principal| who.issuer().is_empty() && who.tenant() == Some(&scope.name);
    scope.includes(entry.who.as_ref())
        || (entry.fields.kind == EntryKind::Change && entry.who.as_ref().is_some_and(is_for_name))
}

fn cut(mut found: Vec<(StoredEntry, u64)>, horizon: Option<u64>, limit: usize) -> LogPage {
    found.sort_unstable_by_key(|(entry, _)| Reverse(entry.fields.position()));
    found.dedup_by_key(|(entry, _)| entry.fields.position());
    let certain = found.partition_point(|(entry, _)| Some(entry.fields.at_ms) > horizon);
    let rest = found.split_off(certain.min(limit));
    let chunks_from = rest.iter().map(|(_, newest)| *newest).chain(horizon).max();
    let next_cursor = chunks_from.map(|chunks_from| {
        let (at_ms, id) = match (found.last(), horizon) {
            (Some((last, _)), _) if found.len() == limit => last.fields.position(),
            (_, horizon) => (horizon.unwrap_or_default() + 1, 0),
        };
        format!("{at_ms:x}-{id:x}-{chunks_from:x}")
    });
    LogPage {
        entries: found.into_iter().map(|(it, _)| it.into_entry()).collect(),
        next_cursor,
    }
}

/// Walks several indexes together, and lets each skip what another lacks.
struct Candidates<'a> {
    store: &'a dyn Store,
    /// The prefix of each, and the ids that have been read ahead.
    indexes: Vec<(String, VecDeque<String>)>,
    /// All that is still to come sorts after this.
    after: String,
    reads: usize,
}

impl<'a> Candidates<'a> {
    fn new(store: &'a dyn Store, terms: &[Term<'_>], after: String) -> Self {
        let mut prefixes: Vec<_> = terms.iter().map(|term| term.prefix()).collect();
        prefixes.extend(terms.is_empty().then(|| CHUNKS.to_owned()));
        Self {
            store,
            indexes: prefixes
                .into_iter()
                .map(|it| (it, VecDeque::new()))
                .collect(),
            after,
            reads: 0,
        }
    }

    /// The next chunk that can be in all the indexes, and whether it is known to be.
    async fn next(&mut self) -> Result<Option<(String, bool)>, StoreError> {
        for (prefix, ahead) in &mut self.indexes {
            while ahead.pop_front_if(|id| *id <= self.after).is_some() {}
            if ahead.is_empty() {
                self.reads += 1;
                let index = Index::new(self.store, prefix);
                *ahead = index.ids(&self.after, IDS_AT_ONCE).await?.into();
            }
        }
        let firsts = self.indexes.iter().map(|(_, ahead)| ahead.front());
        let Some(firsts) = firsts.collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        let furthest = firsts.iter().copied().max().cloned().unwrap_or_default();
        let is_in_all = firsts.iter().all(|id| **id == furthest);
        self.after.clone_from(&furthest);
        if !is_in_all {
            // The text just before that id, so that the other indexes may still give it.
            let last = self.after.pop().map_or(0, |last| last as u8);
            self.after.extend([char::from(last.saturating_sub(1)), '~']);
        }
        Ok(Some((furthest, is_in_all)))
    }
}
