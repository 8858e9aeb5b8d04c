//! The entries that wait to be written. Those that find no room are counted in gaps.

use std::collections::hash_map::Entry as Slot;
use std::sync::Arc;

use super::{Kind, Line, Logged, Outcome};
use crate::auth::Principal;
use crate::util::FastMap;

/// Past half of this, only callers who have few entries waiting get room.
const MOST_WAITING: usize = 20_000;
const FEW: u32 = 64;
/// Past these, a gap no longer tells its tool, and then no longer its caller.
const GAPS_OF_ONE_CALLER: u32 = 8;
const MOST_GAPS: usize = 5_000;
const HOUR_MS: u64 = 3_600_000;

#[derive(Default)]
pub(super) struct Queue {
    entries: Vec<Logged>,
    gaps: FastMap<GapKey, Logged>,
    /// By `Principal::identity_hash`.
    waiting: FastMap<u64, Waiting>,
    this_hour: FastMap<u64, u32>,
    hour: u64,
}

#[derive(Default)]
struct Waiting {
    entries: u32,
    gaps: u32,
}

#[derive(PartialEq, Eq, Hash)]
struct GapKey {
    caller: u64,
    client: Option<String>,
    tool: Option<Arc<str>>,
    kind: Kind,
    outcome: Outcome,
}

impl Queue {
    /// Gives the number of entries that now wait.
    pub(super) fn add(&mut self, entry: Logged, calls_per_hour: u32) -> usize {
        let (line, all) = (&entry.line, self.entries.len());
        let caller = entry.who.as_ref().map_or(0, Principal::identity_hash);
        if line.at_ms / HOUR_MS > self.hour {
            (self.hour, self.this_hour) = (line.at_ms / HOUR_MS, FastMap::default());
        }
        // No flood of reads or refusals can make a caller's own writes vanish into a gap.
        let has_effect = line.kind == Kind::Change
            || (line.may_write
                && line.outcome != Outcome::Refused
                && !line.replay
                && !line.preview);
        let is_in_share = has_effect || {
            // Anyone can send a request with no valid token, so those have a small share apart.
            let is_strangers = entry.who.is_none() && line.kind == Kind::Request;
            let used = self
                .this_hour
                .entry(caller + u64::from(is_strangers))
                .or_default();
            *used = used.saturating_add(1);
            *used
                <= if is_strangers {
                    calls_per_hour / 50
                } else {
                    calls_per_hour
                }
        };
        let own = self.waiting.entry(caller).or_default();
        let has_room = all < MOST_WAITING / 2 || (all < MOST_WAITING && own.entries < FEW);
        if has_room && is_in_share {
            own.entries += 1;
            self.entries.push(entry);
        } else if !line.is_stored {
            self.add_to_gap(caller, entry);
        }
        self.entries.len()
    }

    fn add_to_gap(&mut self, caller: u64, mut entry: Logged) {
        let client = entry.who.as_ref().and_then(Principal::client);
        let mut key = GapKey {
            caller,
            client: client.map(str::to_owned),
            tool: entry.line.known_tool().cloned(),
            kind: entry.line.kind,
            outcome: entry.line.outcome,
        };
        if !self.gaps.contains_key(&key) {
            let own = self.waiting.entry(caller).or_default();
            own.gaps += 1;
            if self.gaps.len() >= MOST_GAPS {
                (key.caller, key.client, key.tool, entry.who) = (0, None, None, None);
                become_gap(&mut entry.line, None);
            } else if own.gaps > GAPS_OF_ONE_CALLER {
                key.tool = None;
                become_gap(&mut entry.line, None);
            }
        }
        match self.gaps.entry(key) {
            // A call that turns out to be the only one of its like keeps its entry.
            Slot::Vacant(slot) => drop(slot.insert(entry)),
            Slot::Occupied(mut slot) => {
                let tool = slot.key().tool.clone();
                let gap = &mut slot.get_mut().line;
                become_gap(gap, tool);
                gap.gap = gap.gap.map(|count| count + 1);
                gap.micros = (gap.micros).max(entry.line.at_ms.saturating_sub(gap.at_ms) * 1000);
                gap.reason
                    .take_if(|it| Some(&*it) != entry.line.reason.as_ref());
            }
        }
    }

    pub(super) fn take(&mut self) -> Vec<Logged> {
        self.waiting = FastMap::default();
        let mut entries = std::mem::take(&mut self.entries);
        entries.extend(std::mem::take(&mut self.gaps).into_values());
        entries
    }
}

fn become_gap(line: &mut Line, tool: Option<Arc<str>>) {
    if line.gap.is_none() {
        *line = Line {
            at_ms: line.at_ms,
            outcome: line.outcome,
            reason: line.reason.take(),
            gap: Some(1),
            ..Line::new(line.kind, tool)
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(subject: &str, tool: &str, may_write: bool) -> Logged {
        Logged {
            who: Some(Principal::builder("app", subject).build()),
            line: Line {
                may_write,
                at_ms: HOUR_MS,
                ..Line::new(Kind::Tool, Some(tool.into()))
            },
        }
    }

    fn calls_in(entries: &[Logged]) -> u64 {
        entries.iter().map(|it| it.line.gap.unwrap_or(1)).sum()
    }

    #[test]
    fn one_caller_cannot_fill_it_and_every_call_is_counted() {
        let mut queue = Queue::default();
        for at in 0..30_000 {
            queue.add(call("loud", &format!("tool_{}", at % 100), true), 0);
        }
        queue.add(call("quiet", "note", true), 0);
        let entries = queue.take();
        assert!(entries.len() < MOST_WAITING / 2 + 20, "{}", entries.len());
        assert_eq!(calls_in(&entries), 30_001);
        let quiet = entries
            .iter()
            .find(|it| it.line.tool.as_deref() == Some("note"));
        assert_eq!(quiet.unwrap().line.gap, None);
    }

    #[test]
    fn many_callers_are_bounded_together() {
        let mut queue = Queue::default();
        for at in 0..40_000 {
            queue.add(call(&at.to_string(), "read", false), 9);
        }
        let entries = queue.take();
        assert_eq!(entries.len(), MOST_WAITING + MOST_GAPS + 1);
        assert_eq!(calls_in(&entries), 40_000);
    }

    #[test]
    fn past_its_share_a_caller_s_reads_make_a_gap_and_its_writes_do_not() {
        let mut queue = Queue::default();
        for _ in 0..10 {
            queue.add(call("ada", "read", false), 3);
            queue.add(call("ada", "write", true), 3);
        }
        let gaps: Vec<_> = queue.take().iter().map(|it| it.line.gap).collect();
        assert_eq!(gaps, [vec![None; 13], vec![Some(7)]].concat());
    }
}
