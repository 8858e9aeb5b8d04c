//! Decides when a connection has waited too long.
//!
//! It has one timer, which is moved only to an earlier time or when it fires. So a run of quick
//! requests never touches the runtime's timer wheel.

use std::pin::Pin;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::time::{Instant, Sleep};

use super::Timeouts;
use super::activity::{ConnectionActivity, Phase};
use crate::telemetry;
use crate::util::clock;

/// At shutdown, the time for a request that is already on its way to arrive and be answered.
/// After a connection is told to close, the time for it to do so.
const GRACE: Duration = Duration::from_millis(500);
/// How long a refused upload is read and thrown away.
const LINGER: Duration = Duration::from_secs(5);
/// How long a request has to arrive before its connection counts as idle.
const ARRIVAL: Duration = Duration::from_millis(250);
/// How often a blocked write is tried within the stall timeout.
const RETRIES: u32 = 16;

pub(super) struct ConnectionTimer<'a> {
    timeouts: &'a Timeouts,
    activity: &'a ConnectionActivity,
    timer: Pin<&'a mut Sleep>,
    phase: Phase,
    since: Instant,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Open,
    /// The server is shutting down, and the connection starts to drain at this time.
    Closing(Instant),
    /// hyper has been told to take no more requests.
    Draining,
}

pub(super) enum TimerAction {
    /// Try the blocked write again.
    Retry,
    /// Finish the requests in flight, and take no more.
    Close,
    Drop,
}

impl<'a> ConnectionTimer<'a> {
    pub(super) fn new(
        timeouts: &'a Timeouts,
        activity: &'a ConnectionActivity,
        timer: Pin<&'a mut Sleep>,
    ) -> Self {
        activity.set_idle_since(Some(Instant::now() + ARRIVAL));
        Self {
            timeouts,
            activity,
            timer,
            phase: Phase::Head(0),
            since: Instant::now(),
            stage: Stage::Open,
        }
    }

    pub(super) fn begin_closing(&mut self) {
        if self.stage == Stage::Open {
            self.stage = Stage::Closing(Instant::now() + GRACE);
            self.activity.closing.store(true, Relaxed);
        }
    }

    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<TimerAction> {
        let phase = self.activity.phase();
        if phase != self.phase {
            (self.phase, self.since) = (phase, Instant::now());
            self.activity.set_idle_since(match phase {
                Phase::Busy | Phase::Blocked(_) => None,
                Phase::Head(_) | Phase::Lingering => Some(self.since + ARRIVAL),
                Phase::Idle(_) => Some(self.since),
            });
        }
        if self.stage != Stage::Draining && self.activity.evicted.load(Acquire) {
            return Poll::Ready(self.close_evicted());
        }
        loop {
            let Some(next) = self.next_wake() else {
                return Poll::Pending;
            };
            if next < self.timer.deadline() {
                self.timer.as_mut().reset(next);
            }
            ready!(self.timer.as_mut().poll(cx));
            let now = Instant::now();
            let step = self.step(now);
            let next = self.next_wake().unwrap_or(now);
            self.timer.as_mut().reset(next);
            if let Some(step) = step {
                return Poll::Ready(step);
            }
        }
    }

    /// When the present phase has lasted too long.
    fn deadline(&self) -> Option<Instant> {
        let timeout = match self.phase {
            Phase::Busy => return None,
            Phase::Blocked(_) => self.timeouts.stall,
            _ if self.stage == Stage::Draining => GRACE,
            Phase::Head(_) => self.timeouts.header,
            Phase::Idle(_) => self.timeouts.idle,
            Phase::Lingering => LINGER,
        };
        Some(clock::deadline(self.since, timeout))
    }

    fn next_wake(&self) -> Option<Instant> {
        let retry = matches!(self.phase, Phase::Blocked(_))
            .then(|| clock::deadline(Instant::now(), self.timeouts.stall / RETRIES));
        let drain_at = match self.stage {
            Stage::Closing(time) => Some(time),
            Stage::Open | Stage::Draining => None,
        };
        [self.deadline(), retry, drain_at]
            .into_iter()
            .flatten()
            .min()
    }

    fn step(&mut self, now: Instant) -> Option<TimerAction> {
        let is_late = self.deadline().is_some_and(|deadline| deadline <= now);
        let is_draining = self.stage == Stage::Draining;
        match self.phase {
            Phase::Blocked(_) if is_late => telemetry::timed_out("stall_timeout"),
            Phase::Head(_) if is_late && !is_draining => telemetry::timed_out("header_timeout"),
            // In HTTP/2 a request may be on its way, and the client must learn that it was not run.
            Phase::Idle(_) if is_late && !is_draining => return Some(self.start_draining(now)),
            _ if is_late => {}
            _ if matches!(self.stage, Stage::Closing(time) if time <= now) => {
                return Some(self.start_draining(now));
            }
            Phase::Blocked(_) => return Some(TimerAction::Retry),
            _ => return None,
        }
        Some(TimerAction::Drop)
    }

    /// A request may have begun since the eviction, and an HTTP/2 client must learn which of its
    /// requests were run.
    fn close_evicted(&mut self) -> TimerAction {
        telemetry::timed_out("connections");
        if self.activity.is_http2() || self.activity.idle_since().is_none() {
            self.start_draining(Instant::now())
        } else {
            TimerAction::Drop
        }
    }

    fn start_draining(&mut self, now: Instant) -> TimerAction {
        self.stage = Stage::Draining;
        if !matches!(self.phase, Phase::Blocked(_)) {
            self.since = now;
        }
        TimerAction::Close
    }
}
