//! Keeps the sums of each minute, hour and day, so that a chart reads no entry.
//!
//! A record's key is `activity:sum:TENANT:STEP:TIME:ISSUER`, with the latest time first. The sums over
//! all callers have `all` for a tenant.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use super::counts::Sums;
use super::filing::id_at;
use super::stored::CallerKey;
use super::{Due, EntryKind, Recorder, StoredEntry};
use crate::auth::Principal;
use crate::error::Error;
use crate::store::{Change, Table};
use crate::util::FastMap;
use crate::util::{clock, digest};

pub(super) const SUMS: &str = "activity:sum:";
pub(super) const MINUTE_MS: u64 = 60_000;
pub(super) const HOUR_MS: u64 = 60 * MINUTE_MS;
pub(super) const DAY_MS: u64 = 24 * HOUR_MS;
/// Each step, and how many of it a chart can show.
const STEPS: [(u64, u64); 3] = [(MINUTE_MS, 60), (HOUR_MS, 24), (DAY_MS, 30)];

const PERIOD: Duration = Duration::from_secs(5);
const WRITES_AT_ONCE: usize = 60;
const MOST_UNWRITTEN: usize = 100_000;

/// What the ids of one chart's records start with.
pub(super) fn series(tenant: Option<&str>, step_ms: u64) -> String {
    let tenant = tenant.map_or_else(|| "all".to_owned(), |it| digest::short(&[it.as_bytes()]));
    format!("{tenant}:{}:", step_ms / MINUTE_MS)
}

/// What this instance has yet to add to each record.
#[derive(Default)]
pub(super) struct UnwrittenSums(BTreeMap<String, Unwritten>);

struct Unwritten {
    sums: Sums,
    since: Instant,
    /// When no chart shows the record any more.
    useless_at_ms: u64,
}

/// The calls of one tenant in one minute.
#[derive(Default)]
struct Minute<'a> {
    sums: Sums,
    callers: FastMap<CallerKey<'a>, (&'a Principal, u64)>,
}

impl UnwrittenSums {
    pub(super) fn count(&mut self, entries: &[StoredEntry]) {
        let is_call = |it: &&StoredEntry| {
            !matches!(
                it.fields.kind,
                EntryKind::TaskWrite | EntryKind::TaskEnd | EntryKind::Change
            )
        };
        let mut minutes = FastMap::<_, Minute<'_>>::default();
        for entry in entries.iter().filter(is_call) {
            let (who, fields) = (entry.who.as_ref(), &entry.fields);
            let tenant = who.and_then(|who| Some((who.issuer(), who.tenant()?)));
            let minute = minutes
                .entry((tenant, fields.at_ms / MINUTE_MS))
                .or_default();
            minute.sums.count(fields);
            if let Some((key, who)) = entry.caller().zip(who) {
                minute.callers.entry(key).or_insert((who, 0)).1 += fields.gap.unwrap_or(1);
            }
        }
        for ((tenant, minute), Minute { mut sums, callers }) in minutes {
            for (who, calls) in callers.into_values() {
                let key = serde_json::json!([who.subject(), who.tenant(), who.client()]);
                *sums.callers.entry(key.to_string()).or_default() += calls;
            }
            self.add(None, minute * MINUTE_MS, &sums);
            if tenant.is_some() {
                self.add(tenant, minute * MINUTE_MS, &sums);
            }
        }
    }

    fn add(&mut self, tenant: Option<(&str, &str)>, at_ms: u64, sums: &Sums) {
        let issuer = tenant
            .map(|(issuer, _)| digest::short(&[issuer.as_bytes()]))
            .unwrap_or_default();
        for (step, shown) in STEPS {
            let start = at_ms - at_ms % step;
            let series = series(tenant.map(|(_, name)| name), step);
            let id = format!("{series}{}:{issuer}", id_at(start));
            if self.0.len() < MOST_UNWRITTEN || self.0.contains_key(&id) {
                let unwritten = self.0.entry(id).or_insert_with(|| Unwritten {
                    sums: Sums::default(),
                    since: Instant::now(),
                    useless_at_ms: start + (shown + 1) * step,
                });
                unwritten.sums.add(sums);
                unwritten.sums.trim(4);
            }
        }
    }

    pub(super) async fn write(&mut self, recorder: &Recorder, due: Due) -> Result<(), Error> {
        let is_due = |(id, unwritten): &(&String, &Unwritten)| match &due {
            Due::Entries => false,
            Due::Oldest => unwritten.since.elapsed() >= PERIOD,
            Due::Series(series) => id.starts_with(series),
            Due::All => true,
        };
        let mut chosen: Vec<_> = self.0.iter().filter(is_due).collect();
        // The operator's charts do not wait behind those of thousands of tenants.
        chosen.sort_by_key(|(id, unwritten)| (!id.starts_with("all:"), unwritten.since));
        if matches!(due, Due::Oldest) {
            chosen.truncate(WRITES_AT_ONCE);
        }
        let chosen: Vec<_> = chosen.into_iter().map(|(id, _)| id.clone()).collect();
        for id in chosen {
            let unwritten = &self.0[&id];
            let left = unwritten.useless_at_ms.saturating_sub(clock::now_ms());
            let lifetime = Duration::from_millis(left).min(recorder.settings.retention);
            let add = |stored: Option<Sums>| {
                let mut sums = stored.unwrap_or_default();
                sums.add(&unwritten.sums);
                sums.trim(1);
                Ok((Change::Put(sums, lifetime), ()))
            };
            let table = Table::new(&*recorder.store, SUMS);
            recorder
                .background
                .run_upkeep(table.update(&id, add))
                .await?;
            self.0.remove(&id);
        }
        Ok(())
    }
}
