//! Calls, added up.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{CallOutcome, EntryFields};
use crate::store::Format;

/// Latencies are counted in this many ranges for each doubling.
const RANGES: f64 = 4.0;
/// How many tools, callers and argument errors one record keeps.
const MOST_NAMED: usize = 200;

/// How some calls went.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counts {
    /// All of them.
    pub calls: u64,
    /// Those that ran and failed.
    pub errors: u64,
    /// Those that were turned away.
    pub refusals: u64,
    /// Those that ran, by the logarithm of their microseconds.
    latencies: BTreeMap<u8, u64>,
}

impl Counts {
    /// The time within which this share of the calls that ran were answered, to within a tenth. So
    /// `0.5` gives the median.
    pub fn latency(&self, quantile: f64) -> Option<Duration> {
        let all: u64 = self.latencies.values().sum();
        let (wanted, mut seen) = (all as f64 * quantile.clamp(0.0, 1.0), 0);
        let (range, _) = self.latencies.iter().find(|(_, calls)| {
            seen += **calls;
            seen as f64 >= wanted
        })?;
        let micros = ((f64::from(*range) + 0.5) / RANGES).exp2();
        Some(Duration::from_micros(micros as u64))
    }

    fn count(&mut self, fields: &EntryFields) {
        let calls = fields.gap.unwrap_or(1);
        self.calls += calls;
        match fields.outcome {
            CallOutcome::Refused => self.refusals += calls,
            CallOutcome::Error | CallOutcome::ToolError => self.errors += calls,
            _ => {}
        }
        if fields.gap.is_none() && fields.outcome != CallOutcome::Refused {
            let range = (fields.micros as f64).log2() * RANGES;
            *self.latencies.entry(range as u8).or_default() += 1;
        }
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.calls += other.calls;
        self.errors += other.errors;
        self.refusals += other.refusals;
        for (range, calls) in &other.latencies {
            *self.latencies.entry(*range).or_default() += calls;
        }
    }
}

/// The record of one minute, hour or day.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Sums {
    format: Format<1>,
    pub(super) total: Counts,
    pub(super) tools: BTreeMap<String, Counts>,
    /// By the JSON array of a subject, a tenant and a client.
    pub(super) callers: BTreeMap<String, u64>,
    /// By the JSON array of a tool and a fault.
    pub(super) argument_errors: BTreeMap<String, u64>,
}

impl Sums {
    /// Counts all but its caller.
    pub(super) fn count(&mut self, fields: &EntryFields) {
        self.total.count(fields);
        let Some(tool) = fields.known_tool() else {
            return;
        };
        match self.tools.get_mut(&**tool) {
            Some(counts) => counts.count(fields),
            None => self
                .tools
                .entry(tool.to_string())
                .or_default()
                .count(fields),
        }
        for fault in fields.detail.iter().flat_map(|faults| faults.split("; ")) {
            let key = serde_json::json!([tool, fault]).to_string();
            *self.argument_errors.entry(key).or_default() += 1;
        }
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.total.add(&other.total);
        for (tool, counts) in &other.tools {
            self.tools.entry(tool.clone()).or_default().add(counts);
        }
        for (own, theirs) in [
            (&mut self.callers, &other.callers),
            (&mut self.argument_errors, &other.argument_errors),
        ] {
            for (key, count) in theirs {
                *own.entry(key.clone()).or_default() += count;
            }
        }
    }

    /// Drops the rarest names from any list that has `times` as many as a record keeps.
    pub(super) fn trim(&mut self, times: usize) {
        keep_commonest(&mut self.tools, times, |counts| counts.calls);
        keep_commonest(&mut self.callers, times, |calls| *calls);
        keep_commonest(&mut self.argument_errors, times, |calls| *calls);
    }
}

fn keep_commonest<T>(all: &mut BTreeMap<String, T>, times: usize, count: fn(&T) -> u64) {
    if all.len() > times * MOST_NAMED {
        *all = commonest(std::mem::take(all), MOST_NAMED, count).collect();
    }
}

pub(super) fn commonest<T>(
    all: BTreeMap<String, T>,
    most: usize,
    count: fn(&T) -> u64,
) -> impl Iterator<Item = (String, T)> {
    let mut all: Vec<_> = all.into_iter().collect();
    all.sort_by_key(|(_, value)| std::cmp::Reverse(count(value)));
    all.into_iter().take(most)
}
