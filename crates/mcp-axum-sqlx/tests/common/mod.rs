//! Checks that hold on both databases. The including crate gives `Db`, `DbStore` and `Database`.

pub(crate) mod store;
pub(crate) mod tx;

use std::time::Duration;

use mcp_axum::store::Write;
use sqlx::{AssertSqlSafe, Pool};

use crate::Db;

pub(crate) const HOUR: Duration = Duration::from_secs(3600);
/// A time limit that a check means to run into.
pub(crate) const BRIEF: Duration = Duration::from_millis(500);

/// Passes the path of every shared check to a macro.
macro_rules! shared_checks {
    ($with:ident) => {
        $with!(
            store::keeps_the_contract,
            store::keeps_the_contract_on_two_connections,
            store::refuses_a_pool_of_one,
            store::instances_start_together,
            store::refuses_newer_tables,
            store::sweeps_only_expired_records,
            store::stops_sweeping_when_dropped,
            store::waits_for_a_turn_only_so_long,
            tx::a_rollback_by_the_handler_is_no_success,
            tx::a_commit_by_the_handler_is_not_repeated,
            tx::a_deferred_constraint_is_the_callers_error,
            tx::a_savepoint_contains_a_failure,
        );
    };
}
pub(crate) use shared_checks;

pub(crate) fn put(key: &str) -> Write {
    Write::put(key, None, b"value".to_vec(), HOUR)
}

pub(crate) async fn run(pool: &Pool<Db>, sql: &str) {
    sqlx::raw_sql(AssertSqlSafe(sql))
        .execute(pool)
        .await
        .expect(sql);
}

pub(crate) async fn number(pool: &Pool<Db>, sql: &str) -> i64 {
    sqlx::query_scalar(AssertSqlSafe(sql))
        .fetch_one(pool)
        .await
        .expect(sql)
}

pub(crate) async fn eventually(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let poll = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), poll)
        .await
        .expect(what);
}
