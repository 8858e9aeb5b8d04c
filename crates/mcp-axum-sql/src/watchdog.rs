//! Notices when the database stops answering while handlers hold transactions.
//!
//! A handler's statements have no time limit of ours, and one that waits on a dead connection
//! looks like one that is slow. So a connection outside the pool is pinged, and its silence ends
//! the transactions that were open when the silence began.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use mcp_axum::store::{LostFuture, StoreError};

use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use crate::driver::{Connection, Driver};
use crate::pool::PING;

const PING_EVERY: Duration = Duration::from_secs(1);
/// How many connections may wait for an answer at once.
const MOST_PROBES: u32 = 5;
/// After this long with no transaction, the connection is closed.
const STOP_AFTER: Duration = Duration::from_secs(30);

#[derive(Debug, Default)]
pub(crate) struct Watchdog {
    /// Transactions that began before this are lost. Each open one holds a receiver.
    lost_before: watch::Sender<Option<Instant>>,
    is_running: AtomicBool,
    was_used: AtomicBool,
}

impl Watchdog {
    /// Ends when a transaction that begins now is lost.
    pub(crate) fn watch(
        self: &Arc<Self>,
        driver: &Arc<dyn Driver>,
        time_limit: Duration,
    ) -> LostFuture {
        let (began, mut lost_before) = (Instant::now(), self.lost_before.subscribe());
        self.was_used.store(true, Ordering::SeqCst);
        if !self.is_running.swap(true, Ordering::SeqCst) {
            tokio::spawn(self.clone().run(driver.clone(), time_limit));
        }
        Box::pin(async move {
            let is_lost = |before: &Option<Instant>| before.is_some_and(|before| began < before);
            if lost_before.wait_for(is_lost).await.is_err() {
                std::future::pending::<()>().await;
            }
            StoreError::new(format!(
                "the database was silent for {time_limit:?} while a transaction was open"
            ))
        })
    }

    async fn run(self: Arc<Self>, driver: Arc<dyn Driver>, time_limit: Duration) {
        let (mut connection, mut probes) = (None, JoinSet::new());
        let (mut last_asked, mut last_used) = (Instant::now(), Instant::now());
        // The store has been dropped if this is the only owner.
        while Arc::strong_count(&self) > 1 && !driver.status().is_closed {
            // While one probe hangs, another is started, so that a second outage is noticed in time.
            if connection.is_some()
                || probes.is_empty()
                || last_asked.elapsed() >= time_limit / MOST_PROBES
            {
                last_asked = Instant::now();
                let lost_before = self.lost_before.clone();
                probes.spawn(probe(
                    connection.take(),
                    driver.clone(),
                    time_limit,
                    lost_before,
                ));
            }
            sleep(PING_EVERY).await;
            while let Some(answered) = probes.try_join_next() {
                connection = connection.or(answered.ok().flatten());
            }
            if self.was_used.swap(false, Ordering::SeqCst) || !self.lost_before.is_closed() {
                last_used = Instant::now();
            } else if last_used.elapsed() >= STOP_AFTER && self.try_stop() {
                break;
            }
        }
        if let Some(connection) = connection {
            // A clean close only avoids a line in the server's log.
            let _ = timeout(time_limit, connection.release()).await;
        }
    }

    /// Marks the watchdog as stopped. Gives `false` if a transaction has just begun and needs it.
    fn try_stop(&self) -> bool {
        self.is_running.store(false, Ordering::SeqCst);
        !self.was_used.load(Ordering::SeqCst) || self.is_running.swap(true, Ordering::SeqCst)
    }
}

/// Pings the connection or opens one, and gives it back if it answers.
async fn probe(
    connection: Option<Box<dyn Connection>>,
    driver: Arc<dyn Driver>,
    time_limit: Duration,
    lost_before: watch::Sender<Option<Instant>>,
) -> Option<Box<dyn Connection>> {
    let asked = Instant::now();
    let ping = async {
        match connection {
            Some(mut connection) => connection.execute(PING).await.map(|()| connection),
            None => driver.connect().await,
        }
    };
    let Ok(answer) = timeout(time_limit, ping).await else {
        lost_before.send_replace(Some(asked + PING_EVERY));
        return None;
    };
    // An error shows that the server is reachable, so open transactions will not hang.
    answer.ok()
}
