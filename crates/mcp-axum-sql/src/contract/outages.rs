//! Connections that die without a word.

use std::net::SocketAddr;
use std::time::Duration;

use futures_util::future::join_all;
use mcp_axum::store::contract::check_outage;
use mcp_axum::store::{Store, Transaction};
use tokio::time::{sleep, timeout};

use super::{Relay, begin, eventually, put};
use crate::SqlStore;
use crate::driver::Execute;

const TIME_LIMIT: Duration = Duration::from_secs(4);
const MOMENT: Duration = Duration::from_millis(500);

/// Checks a driver of PostgreSQL while its packets are dropped. It mostly waits, for about 30 s.
///
/// `open` makes a store on a new pool of 4 connections to the address that it is given, which is a
/// [`Relay`] to `server`.
///
/// # Panics
///
/// When a method hangs or claims a success, or the store does not come back.
pub async fn check_outages<S: AsRef<SqlStore>>(
    server: SocketAddr,
    open: impl AsyncFn(SocketAddr) -> S,
) {
    let relayed = async || {
        let relay = Relay::to(server).await;
        let store = open(relay.address()).await.as_ref().clone();
        (store.timeout(TIME_LIMIT), relay)
    };
    let (first, second, third) = (relayed().await, relayed().await, relayed().await);
    tokio::join!(
        check_outage(&first.0, async || first.1.set_silent(true)),
        dead_connections_leave_the_pool(&second.0, &second.1),
        a_dead_transaction_is_reported(&third.0, &third.1),
    );
}

async fn dead_connections_leave_the_pool(store: &SqlStore, relay: &Relay) {
    // Each outage takes half of the pool in transactions, and its idle connections too.
    for outage in 0..3 {
        let patient = store.clone().timeout(Duration::from_secs(30));
        let open = join_all([begin(&patient), begin(&patient)]).await;
        sleep(MOMENT).await;
        relay.set_silent(true);
        sleep(MOMENT).await;
        drop(open);
        relay.set_silent(false);
        let write = put(&format!("contract:outage:{outage}"));
        eventually("a write after the outage", async || {
            store.write(&write).await.is_ok()
        })
        .await;
        let size = store.pool.driver.status().max_size;
        eventually("every place of the pool", async || {
            let reads = (0..size).map(|_| async {
                let mut connection = store.pool.acquire().await?;
                connection.execute("SELECT 1").await.map(|()| connection)
            });
            let all = timeout(TIME_LIMIT, join_all(reads)).await;
            all.is_ok_and(|all| all.iter().all(Result::is_ok))
        })
        .await;
    }
}

async fn a_dead_transaction_is_reported(store: &SqlStore, relay: &Relay) {
    let mut open = begin(store).await;
    let mut lost = open.lost().expect("a store across a network reports it");
    assert!(
        timeout(2 * TIME_LIMIT, &mut lost).await.is_err(),
        "a quiet transaction is not lost"
    );
    relay.set_silent(true);
    timeout(Duration::from_secs(60), lost)
        .await
        .expect("its handler is ended");
}
