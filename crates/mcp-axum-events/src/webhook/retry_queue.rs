//! The messages of one subscription that have been read from the log and not yet settled.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use mcp_axum::store::journal::Entry;
use tokio::time::Instant;

/// With this many messages queued, no more are read from the log.
const WINDOW: usize = 32;
/// The pauses between attempts, in six-hundredths of the retry time.
const PAUSES: [u32; 5] = [1, 5, 24, 120, 450];
/// So many failures in a row mean that the fault is the receiver's, and not one message's.
const OUTAGE: u32 = 20;

pub(super) struct RetryQueue {
    retry_time: Duration,
    waiting: BTreeMap<u64, QueuedMessage>,
    failures_in_a_row: u32,
    /// Nothing is sent before this, which a receiver's `Retry-After` moves on.
    paused_until: Instant,
}

struct QueuedMessage {
    /// `None` for a gap notice.
    event: Option<Arc<Entry>>,
    failures: usize,
    /// `None` while an attempt is on its way.
    due: Option<Instant>,
    outage: Outage,
}

/// A few events that a receiver always rejects can look like an outage on a quiet stream.
#[derive(Clone, Copy, PartialEq)]
enum Outage {
    None,
    /// The message has used up its attempts during what looked like an outage.
    Suspected,
    /// It has done so twice, so a gap notice is sent in its place, once. If the receiver accepts
    /// that, the fault was the event's.
    Probing,
}

/// Which kind of message a receiver has accepted or declined.
pub(super) enum Settled {
    Event(Arc<Entry>),
    /// A gap notice that was sent as a probe, in place of an event.
    GivenUp,
    /// Any other gap notice.
    GapNotice,
}

/// What follows from a failed attempt.
pub(super) enum NextStep {
    Retry,
    /// The event is given up, and a gap notice takes its place.
    Gap,
    /// A gap notice is given up.
    GapUnreported,
    /// The message is kept, for when the receiver is back.
    Suspend,
}

impl RetryQueue {
    pub(super) fn new(retry_time: Duration) -> Self {
        Self {
            retry_time,
            waiting: BTreeMap::new(),
            failures_in_a_row: 0,
            paused_until: Instant::now(),
        }
    }

    pub(super) fn has_room(&self) -> bool {
        self.waiting.len() < WINDOW
    }

    pub(super) fn push(&mut self, position: u64, event: Option<Arc<Entry>>) {
        let message = QueuedMessage {
            event,
            failures: 0,
            due: Some(Instant::now()),
            outage: Outage::None,
        };
        self.waiting.insert(position, message);
    }

    /// The position up to which everything is settled, once `accepted` is, if anything still waits.
    pub(super) fn settled_to(&self, accepted: Option<u64>) -> Option<u64> {
        let first = *self.waiting.keys().next()?;
        Some(first.saturating_sub(u64::from(accepted != Some(first))))
    }

    pub(super) fn next_due(&self) -> Option<Instant> {
        let first = self.waiting.values().filter_map(|it| it.due).min()?;
        Some(first.max(self.paused_until))
    }

    pub(super) fn pause(&mut self, time: Duration) {
        self.paused_until = self.paused_until.max(Instant::now() + time);
    }

    /// Takes the earliest message that is due, for an attempt.
    pub(super) fn take_due(&mut self) -> Option<(u64, Option<Arc<Entry>>)> {
        let now = Instant::now();
        self.waiting.iter_mut().find_map(|(position, message)| {
            message.due.take_if(|due| *due <= now)?;
            let event = message.event.clone();
            Some((
                *position,
                event.filter(|_| message.outage != Outage::Probing),
            ))
        })
    }

    /// Removes a message that the receiver has accepted or declined.
    pub(super) fn settle(&mut self, position: u64) -> Settled {
        self.failures_in_a_row = 0;
        match self
            .waiting
            .remove(&position)
            .map(|it| (it.event, it.outage))
        {
            Some((Some(_), Outage::Probing)) => Settled::GivenUp,
            Some((Some(event), _)) => Settled::Event(event),
            _ => Settled::GapNotice,
        }
    }

    pub(super) fn fail(&mut self, position: u64) -> NextStep {
        self.failures_in_a_row = self.failures_in_a_row.saturating_add(1);
        let Some(message) = self.waiting.get_mut(&position) else {
            return NextStep::Retry;
        };
        let pause = PAUSES.get(message.failures).copied();
        let pause = pause.filter(|_| message.outage != Outage::Probing);
        message.failures += 1;
        message.due = Some(Instant::now() + self.retry_time / 600 * pause.unwrap_or(0));
        if pause.is_some() {
            NextStep::Retry
        } else if self.failures_in_a_row >= OUTAGE {
            let next;
            (message.outage, next) = match message.outage {
                Outage::Suspected => (Outage::Probing, NextStep::Retry),
                Outage::None | Outage::Probing => (Outage::Suspected, NextStep::Suspend),
            };
            next
        } else if message.event.is_some() {
            self.push(position, None);
            NextStep::Gap
        } else {
            self.waiting.remove(&position);
            NextStep::GapUnreported
        }
    }

    /// Gives every message its attempts again, after a suspension.
    pub(super) fn resume(&mut self) {
        self.failures_in_a_row = 0;
        for message in self.waiting.values_mut() {
            message.failures = 0;
            // A probe that is on its way stays one.
            if message.outage == Outage::Probing && message.due.is_some() {
                message.outage = Outage::Suspected;
            }
            message.due = message.due.map(|_| Instant::now());
        }
    }
}
