//! The entries that wait to be written. Those that find no room are counted in gaps.

use std::collections::hash_map::Entry as Slot;
use std::hash::BuildHasher;
use std::sync::Arc;

use super::sums::HOUR_MS;
use super::{CallOutcome, EntryFields, EntryKind, StoredEntry};
use crate::auth::Principal;
use crate::util::FastMap;

const MOST_WAITING: usize = 50_000;
/// Past these, a gap no longer tells its tool, and then no longer its caller.
const GAPS_OF_ONE_CALLER: u32 = 8;
const MOST_GAPS: usize = 5_000;

#[derive(Default)]
pub(super) struct Queue {
    entries: Vec<StoredEntry>,
    gaps: FastMap<GapKey, StoredEntry>,
    /// By `Principal::identity_hash`.
    waiting: FastMap<u64, Waiting>,
    /// By a hash of the issuer and the name.
    of_tenants: FastMap<u64, usize>,
    this_hour: FastMap<(u64, Class), u32>,
    hour: u64,
}

#[derive(Default)]
struct Waiting {
    entries: usize,
    gaps: u32,
}

/// Each has a share of its own, so that no flood of reads puts a caller's writes into a gap.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Class {
    Write,
    /// A request with no valid token, which anyone can send.
    Stranger,
    Other,
}

impl Class {
    fn of(StoredEntry { who, fields }: &StoredEntry) -> Self {
        let did_nothing = fields.replay
            || fields.preview
            || matches!(
                fields.outcome,
                CallOutcome::Refused | CallOutcome::ToolError
            );
        match fields.kind {
            EntryKind::Request if who.is_none() => Self::Stranger,
            _ if fields.may_write && !did_nothing => Self::Write,
            _ => Self::Other,
        }
    }
}

#[derive(PartialEq, Eq, Hash)]
struct GapKey {
    caller: u64,
    client: Option<String>,
    tool: Option<Arc<str>>,
    kind: EntryKind,
    outcome: CallOutcome,
}

impl Queue {
    /// Gives the number of entries that now wait.
    pub(super) fn add(&mut self, entry: StoredEntry, calls_per_hour: u32) -> usize {
        let (fields, all) = (&entry.fields, self.entries.len());
        let caller = entry.who.as_ref().map_or(0, Principal::identity_hash);
        if fields.at_ms / HOUR_MS > self.hour {
            (self.hour, self.this_hour) = (fields.at_ms / HOUR_MS, FastMap::default());
        }
        let class = Class::of(&entry);
        let used = self.this_hour.entry((caller, class)).or_default();
        *used = used.saturating_add(1);
        let is_in_share = *used <= calls_per_hour / if class == Class::Stranger { 50 } else { 1 };

        // A tenant can take half of the room that others leave, and a principal a third. Reads get less.
        let room = MOST_WAITING.saturating_sub(all) / if class == Class::Write { 1 } else { 2 };
        let tenant = entry
            .who
            .as_ref()
            .and_then(|who| Some((who.issuer(), who.tenant()?)));
        let tenant = tenant.map_or(caller, |tenant| self.of_tenants.hasher().hash_one(tenant));
        let (own, of_tenant) = (
            self.waiting.entry(caller).or_default(),
            self.of_tenants.entry(tenant).or_default(),
        );
        if (is_in_share && *of_tenant < room && 2 * own.entries < room)
            || fields.kind == EntryKind::Change
        {
            (own.entries, *of_tenant) = (own.entries + 1, *of_tenant + 1);
            self.entries.push(entry);
        } else if !fields.is_stored {
            self.add_to_gap(caller, entry);
        }
        self.entries.len()
    }

    fn add_to_gap(&mut self, caller: u64, mut entry: StoredEntry) {
        let client = entry.who.as_ref().and_then(Principal::client);
        let mut key = GapKey {
            caller,
            client: client.map(str::to_owned),
            tool: entry.fields.known_tool().cloned(),
            kind: entry.fields.kind,
            outcome: entry.fields.outcome,
        };
        if !self.gaps.contains_key(&key) {
            let own = self.waiting.entry(caller).or_default();
            own.gaps += 1;
            if self.gaps.len() >= MOST_GAPS {
                (key.caller, key.client, key.tool, entry.who) = (0, None, None, None);
                become_gap(&mut entry.fields, None);
            } else if own.gaps > GAPS_OF_ONE_CALLER {
                key.tool = None;
                become_gap(&mut entry.fields, None);
            }
        }
        match self.gaps.entry(key) {
            // A call that turns out to be the only one of its like keeps its entry.
            Slot::Vacant(slot) => drop(slot.insert(entry)),
            Slot::Occupied(mut slot) => {
                let tool = slot.key().tool.clone();
                let gap = &mut slot.get_mut().fields;
                become_gap(gap, tool);
                gap.gap = gap.gap.map(|count| count + 1);
                gap.micros = (gap.micros).max(entry.fields.at_ms.saturating_sub(gap.at_ms) * 1000);
                gap.reason
                    .take_if(|it| Some(&*it) != entry.fields.reason.as_ref());
            }
        }
    }

    pub(super) fn take(&mut self) -> Vec<StoredEntry> {
        (self.waiting, self.of_tenants) = Default::default();
        let mut entries = std::mem::take(&mut self.entries);
        entries.extend(std::mem::take(&mut self.gaps).into_values());
        entries
    }
}

fn become_gap(fields: &mut EntryFields, tool: Option<Arc<str>>) {
    if fields.gap.is_none() {
        *fields = EntryFields {
            at_ms: fields.at_ms,
            outcome: fields.outcome,
            reason: fields.reason.take(),
            gap: Some(1),
            ..EntryFields::new(fields.kind, tool)
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(subject: &str, tool: &str, may_write: bool) -> StoredEntry {
        StoredEntry {
            who: Some(Principal::builder("app", subject).build()),
            fields: EntryFields {
                may_write,
                at_ms: HOUR_MS,
                ..EntryFields::new(EntryKind::Tool, Some(tool.into()))
            },
        }
    }

    fn calls_in(entries: &[StoredEntry]) -> u64 {
        entries.iter().map(|it| it.fields.gap.unwrap_or(1)).sum()
    }

    #[test]
    fn neither_a_caller_nor_a_tenant_can_fill_it_and_every_call_is_counted() {
        for users in [1, 500] {
            let mut queue = Queue::default();
            for at in 0..60_000 {
                let mut loud = call("", &format!("tool_{}", at % 100), true);
                loud.who = Some(
                    Principal::builder("app", (at % users).to_string())
                        .tenant("loud")
                        .build(),
                );
                queue.add(loud, u32::MAX);
            }
            for _ in 0..3000 {
                queue.add(call("quiet", "note", false), u32::MAX);
            }
            let entries = queue.take();
            assert!(entries.len() < MOST_WAITING, "{}", entries.len());
            assert_eq!(calls_in(&entries), 63_000);
            let quiet = entries
                .iter()
                .filter(|it| it.fields.tool.as_deref() == Some("note"));
            assert_eq!(quiet.count(), 3000);
        }
    }

    #[test]
    fn many_callers_are_bounded_together() {
        let mut queue = Queue::default();
        for at in 0..70_000 {
            queue.add(call(&at.to_string(), "write", true), 9);
        }
        let entries = queue.take();
        assert_eq!(entries.len(), MOST_WAITING + MOST_GAPS + 1);
        assert_eq!(calls_in(&entries), 70_000);
    }

    #[test]
    fn reads_past_a_callers_share_make_a_gap_and_leave_its_writes_alone() {
        let mut queue = Queue::default();
        for _ in 0..10 {
            queue.add(call("ada", "read", false), 3);
        }
        queue.add(call("ada", "write", true), 3);
        let gaps: Vec<_> = queue.take().iter().map(|it| it.fields.gap).collect();
        assert_eq!(gaps, [None, None, None, None, Some(7)]);
    }
}
