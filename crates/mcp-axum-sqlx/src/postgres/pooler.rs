//! Tells a pooler in transaction mode, such as pgbouncer, from a server.

use std::time::Duration;

use sqlx::{ConnectOptions, Connection as _, PgConnection, PgPool, Row};

use crate::connection::Connection;

const TIMEOUT: Duration = Duration::from_secs(5);

/// Whether each connection has a server session to itself. In doubt it says no, since what works
/// behind a pooler works everywhere.
pub(super) async fn keeps_sessions(pool: &PgPool) -> bool {
    let compared = tokio::time::timeout(TIMEOUT, compare_sessions(pool)).await;
    matches!(compared, Ok(Ok(true)))
}

/// A quiet pooler gives two connections the same session, and a busy one gives each several.
async fn compare_sessions(pool: &PgPool) -> sqlx::Result<bool> {
    let mut first = Connection::acquire(pool, false).await?;
    let mut second = pool.connect_options().connect().await?;
    let sessions = [session(&mut first).await?, session(&mut second).await?];
    let mut are_kept = sessions[0] != sessions[1];
    for which in [1, 0, 0, 1, 0, 1, 1, 0, 1, 0] {
        let connection = if which == 0 { &mut *first } else { &mut second };
        are_kept = are_kept && session(connection).await? == sessions[which];
    }
    second.close().await?;
    Ok(are_kept)
}

async fn session(connection: &mut PgConnection) -> sqlx::Result<i32> {
    let process = sqlx::raw_sql("SELECT pg_backend_pid()");
    process.fetch_one(connection).await?.try_get(0)
}
