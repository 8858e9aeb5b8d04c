use std::collections::VecDeque;

use parking_lot::Mutex;
use tokio::time::Instant;

/// The logs of ended streams that this instance has left in the store. Without a bound they would
/// grow with the rate of calls, and crowd out records that matter more.
#[derive(Default)]
pub(crate) struct Budget(Mutex<Logs>);

#[derive(Default)]
struct Logs {
    /// Those whose end went to an open connection. They are the first to go.
    delivered: VecDeque<Kept>,
    undelivered: VecDeque<Kept>,
    bytes: usize,
}

pub(super) struct Kept {
    pub(super) id: String,
    pub(super) version: i64,
    pub(super) bytes: usize,
    pub(super) expiry: Instant,
}

impl Budget {
    /// Counts a log, and gives those to delete to stay within `limit`.
    pub(super) fn keep(&self, log: Kept, was_delivered: bool, limit: usize) -> Vec<Kept> {
        let (logs, now) = (&mut *self.0.lock(), Instant::now());
        logs.bytes += log.bytes;
        match was_delivered {
            true => logs.delivered.push_back(log),
            false => logs.undelivered.push_back(log),
        }
        for queue in [&mut logs.delivered, &mut logs.undelivered] {
            while let Some(expired) = queue.pop_front_if(|log| log.expiry <= now) {
                logs.bytes -= expired.bytes;
            }
        }
        let mut evicted = Vec::new();
        while logs.bytes > limit
            && let Some(oldest) = logs
                .delivered
                .pop_front()
                .or_else(|| logs.undelivered.pop_front())
        {
            logs.bytes -= oldest.bytes;
            evicted.push(oldest);
        }
        evicted
    }
}
