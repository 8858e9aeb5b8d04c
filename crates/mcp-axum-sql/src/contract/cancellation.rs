//! Drops a transaction, and a plain write, at each of their awaits in turn.

use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use futures_util::future::try_join_all;
use mcp_axum::store::{Store, Transaction};
use tokio::time::timeout;

use super::{begin, number, put};
use crate::SqlStore;
use crate::driver::Execute;

pub(super) async fn check(store: &SqlStore) {
    let driver = &store.pool.driver;
    let mut outsider = driver
        .connect()
        .await
        .expect("a connection outside the pool");
    let table = "CREATE TABLE contract_probes (round bigint)";
    outsider.execute(table).await.expect(table);
    for polls in 1.. {
        let keys = ["first", "second", "plain"].map(|name| format!("contract:{polls}:{name}"));
        let work = async {
            let mut transaction = begin(store).await;
            for key in &keys[..2] {
                assert!(transaction.write(&put(key)).await.expect("write"));
            }
            transaction.commit().await.expect("commit");
            store.write(&put(&keys[2])).await.expect("write");
        };
        let has_finished = poll_at_most(polls, work).await;

        // The pool has all its places, and each connection commits by itself.
        let size = driver.status().max_size;
        let all = try_join_all((0..size).map(|_| store.pool.acquire()));
        let all = timeout(Duration::from_secs(60), all).await;
        let mut all = all
            .expect("the pool has lost no place")
            .expect("a connection");
        for connection in &mut all {
            let probe = format!("INSERT INTO contract_probes VALUES ({polls})");
            connection
                .execute(&probe)
                .await
                .expect("no transaction was left open");
        }
        let count = format!("SELECT count(*) FROM contract_probes WHERE round = {polls}");
        outsider.execute("BEGIN").await.expect("begin");
        let probes = number(&mut *outsider, &count).await;
        assert_eq!(
            probes, size as i64,
            "a transaction was left open, after {polls} polls"
        );
        let both = format!(
            "SELECT count(*) FROM mcp_axum_records WHERE key IN ('{}', '{}')",
            keys[0], keys[1]
        );
        let written = number(&mut *outsider, &both).await;
        outsider.commit().await.expect("commit");
        assert!(
            written == 2 || (written == 0 && !has_finished),
            "both or neither, after {polls} polls"
        );
        if has_finished {
            return;
        }
    }
}

/// Says whether the work has finished.
async fn poll_at_most(mut polls: u32, work: impl Future<Output = ()>) -> bool {
    let mut work = Box::pin(work);
    poll_fn(move |context| {
        polls -= 1;
        match work.as_mut().poll(context) {
            Poll::Pending if polls > 0 => Poll::Pending,
            state => Poll::Ready(state.is_ready()),
        }
    })
    .await
}
