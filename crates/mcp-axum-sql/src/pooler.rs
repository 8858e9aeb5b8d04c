//! Tells a pooler in transaction mode, such as pgbouncer, from a server.

use std::time::Duration;

use crate::driver::{Connection, Driver};
use crate::error::SqlError;
use crate::query::{Kind, Query, Row};

const TIMEOUT: Duration = Duration::from_secs(5);

/// Whether connections share the server's sessions. In doubt it says yes, since what works behind
/// a pooler works everywhere.
pub(crate) async fn is_present(driver: &dyn Driver) -> bool {
    let compared = tokio::time::timeout(TIMEOUT, keeps_sessions(driver)).await;
    !matches!(compared, Ok(Ok(true)))
}

/// A quiet pooler gives two connections the same session, and a busy one gives each several.
async fn keeps_sessions(driver: &dyn Driver) -> Result<bool, SqlError> {
    let mut both = [driver.acquire().await?, driver.connect().await?];
    let sessions = [session(&mut *both[0]).await?, session(&mut *both[1]).await?];
    let mut are_kept = sessions[0] != sessions[1];
    for which in [1, 0, 0, 1, 0, 1, 1, 0, 1, 0] {
        are_kept = are_kept && session(&mut *both[which]).await? == sessions[which];
    }
    for connection in both {
        connection.release().await?;
    }
    Ok(are_kept)
}

async fn session(connection: &mut dyn Connection) -> Result<i64, SqlError> {
    let process = Query::new("SELECT pg_backend_pid()::bigint", &[], &[Kind::Int]);
    connection.execute("BEGIN").await?;
    let process = Row::only(connection.query(process.once()).await?)?.int(0);
    connection.commit().await?;
    process
}
