//! Work on large requests and results. It leaves the worker thread to small ones, and its caller
//! pays for it.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::runtime::{Handle, RuntimeFlavor, worker_index};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::block_in_place;
use tokio::time::Instant;

use super::{Quotas, TOKEN_BYTES};
use crate::auth::Principal;

/// The time of heavy work that costs a token. At the default rate, a caller gets one core at most.
const TOKEN_TIME: Duration = Duration::from_millis(5);
/// Writing JSON takes about this many times less than reading it can.
const WRITE_SPEEDUP: usize = 8;
/// Beyond one for each worker. Each holds a parsed request, so past them work stays on its worker.
const SPARE_THREADS: usize = 4;

static THREADS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IS_IN_HEAVY_WORK: Cell<bool> = const { Cell::new(false) };
}

impl Quotas {
    /// Waits for a large request's turn. A principal works on as many at once as its rate pays
    /// cores for, so that a burst of them does not take every core for a moment.
    pub(crate) async fn large_turn(&self, who: &Principal) -> Option<OwnedSemaphorePermit> {
        let cores = (TOKEN_TIME * self.limits.call_rate?).as_secs().max(1) as usize;
        let caller = self.caller(Some(who));
        let turns = caller.cores.get_or_init(|| Arc::new(Semaphore::new(cores)));
        turns.clone().acquire_owned().await.ok()
    }

    /// Runs `work`, which reads or checks `size` bytes of JSON. A change of thread costs as much as
    /// reading 100 KB of plain text, so give a request's `effort` where that is known.
    #[inline]
    pub(crate) fn reading<T>(
        &self,
        size: usize,
        who: Option<&Principal>,
        work: impl FnOnce() -> T,
    ) -> T {
        if size < TOKEN_BYTES {
            return work();
        }
        let (mut work, mut done) = (Some(work), None);
        self.run_heavy(who, &mut || done = work.take().map(|work| work()));
        done.expect("the work has run once")
    }

    /// Runs `work`, which writes or copies `size` bytes of JSON.
    #[inline]
    pub(crate) fn writing<T>(
        &self,
        size: usize,
        who: Option<&Principal>,
        work: impl FnOnce() -> T,
    ) -> T {
        self.reading(size / WRITE_SPEEDUP, who, work)
    }

    /// Charges for `size` bytes that a caller is sent.
    #[inline]
    pub(crate) fn charge_sent(&self, who: Option<&Principal>, size: usize) {
        if size >= TOKEN_BYTES {
            self.charge_afterwards(who, (size / TOKEN_BYTES) as u128);
        }
    }

    fn run_heavy(&self, who: Option<&Principal>, work: &mut dyn FnMut()) {
        if IS_IN_HEAVY_WORK.replace(true) {
            return work();
        }
        let started = Instant::now();
        let mut work = || catch_unwind(AssertUnwindSafe(&mut *work));
        // Another thread takes over this worker's other tasks. Unlike with `spawn_blocking`, the
        // work can borrow, and keeps its span and the app's task-locals.
        let ended = if reserve_thread() {
            let ended = block_in_place(work);
            THREADS.fetch_sub(1, Relaxed);
            ended
        } else {
            work()
        };
        IS_IN_HEAVY_WORK.set(false);
        self.charge_afterwards(who, started.elapsed().as_nanos() / TOKEN_TIME.as_nanos());
        ended.unwrap_or_else(|panic| resume_unwind(panic));
    }

    /// The caller's next requests wait until it is paid.
    fn charge_afterwards(&self, who: Option<&Principal>, cost: u128) {
        if let Some((who, refill)) = who.zip(self.refill).filter(|_| cost > 0) {
            let cost = u32::try_from(cost).unwrap_or(u32::MAX);
            (self.caller(Some(who)).bucket).charge(cost, refill, self.now());
            self.charge_shared(who.owner(), cost);
        }
    }
}

/// Fails on a single-threaded runtime and in a `LocalSet`, where no thread can take over.
fn reserve_thread() -> bool {
    let Some(tokio) = worker_index().and_then(|_| Handle::try_current().ok()) else {
        return false;
    };
    let most = tokio.metrics().num_workers() + SPARE_THREADS;
    let add = |threads| (threads < most).then_some(threads + 1);
    tokio.runtime_flavor() == RuntimeFlavor::MultiThread
        && THREADS.fetch_update(Relaxed, Relaxed, add).is_ok()
}
