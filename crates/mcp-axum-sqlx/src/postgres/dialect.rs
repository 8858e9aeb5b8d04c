use sqlx::{Postgres, Row, query_scalar, raw_sql};

use crate::connection::Connection;
use crate::dialect::{Dialect, SqlFuture};

/// Makes the server free the locks of a vanished machine in about 30 s, not two hours. Like all
/// settings here, these end with the transaction.
macro_rules! tcp_settings {
    () => {
        "SET LOCAL tcp_keepalives_idle = 15; SET LOCAL tcp_keepalives_interval = 5; \
         SET LOCAL tcp_keepalives_count = 3; SET LOCAL tcp_user_timeout = 30000"
    };
}

/// An expression that makes the commit durable. A `synchronous_commit` stronger than `off` is the
/// operator's choice, and stays.
macro_rules! durable {
    () => {
        "CASE current_setting('synchronous_commit') \
         WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END"
    };
}

pub(super) use durable;

/// It holds no query, after which a handler could not set the isolation level. So the commit is
/// made durable later: by the lock before our own writes, or by the check after a handler's.
macro_rules! begin_call {
    ($mode:literal) => {
        concat!(
            "BEGIN",
            $mode,
            "; SET LOCAL mcp_axum.call = 'open'; ",
            tcp_settings!()
        )
    };
}

pub(super) const BEGIN_READ_COMMITTED: &str = begin_call!(" ISOLATION LEVEL READ COMMITTED");
pub(super) const BEGIN_REPEATABLE_READ: &str = begin_call!(" ISOLATION LEVEL REPEATABLE READ");
pub(super) const BEGIN_SERIALIZABLE: &str = begin_call!(" ISOLATION LEVEL SERIALIZABLE");

/// Whether the error's SQLSTATE starts with one of `codes`.
fn has_code(error: &sqlx::Error, codes: &[&str]) -> bool {
    let found = error.as_database_error().and_then(|error| error.code());
    found.is_some_and(|found| codes.iter().any(|code| found.starts_with(code)))
}

impl Dialect for Postgres {
    const ONE_WRITER: bool = false;

    const IS_REMOTE: bool = true;

    const MIGRATIONS: &[&str] = &[r#"
        CREATE TABLE mcp_axum_schema (version bigint PRIMARY KEY);
        INSERT INTO mcp_axum_schema VALUES (0);
        CREATE TABLE mcp_axum_records (
            key text COLLATE "C" PRIMARY KEY,
            version bigint NOT NULL,
            expires_at_ms bigint NOT NULL,
            value bytea NOT NULL
        );
        CREATE INDEX mcp_axum_records_expiry ON mcp_axum_records (expires_at_ms);
    "#];

    // Not `to_regclass`, whose cache can miss a table made while this waited for the lock.
    const HAS_TABLES: &str = "SELECT count(*) FROM pg_tables \
        WHERE tablename = 'mcp_axum_schema' AND schemaname = current_schema()";

    const BEGIN_MIGRATION: &str = concat!(
        "BEGIN ISOLATION LEVEL READ COMMITTED; ",
        tcp_settings!(),
        "; SELECT ",
        durable!(),
        // The lock's number is "mcp_axum" in ASCII.
        "; SELECT pg_advisory_xact_lock(x'6d63705f6178756d'::bigint)"
    );

    // At a stricter level, the loser of a race would fail and not be told that it lost. The lock
    // timeout frees the connection of a write that its caller has given up on, and the idle timeout
    // frees the row of one whose connection died behind a proxy.
    const BEGIN_WRITE: &str = concat!(
        "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '10s'; ",
        "SET LOCAL idle_in_transaction_session_timeout = '20s'; ",
        tcp_settings!(),
        "; SELECT ",
        durable!()
    );

    // The handler's statements get the isolation level that the app has chosen.
    const BEGIN_CALL: &str = begin_call!("");

    // Not `now()`, which stands still during a transaction.
    const NOW: &str = "(extract(epoch FROM statement_timestamp()) * 1000)::bigint";

    const SKIP_LOCKED: &str = "FOR UPDATE SKIP LOCKED";

    fn is_conflict(error: &sqlx::Error) -> bool {
        // A serialization failure, or a deadlock.
        has_code(error, &["40001", "40P01"])
    }

    fn is_constraint_violation(error: &sqlx::Error) -> bool {
        // A constraint, or what a constraint trigger raises.
        has_code(error, &["23", "22", "P0001"])
    }

    fn is_intact(connection: &mut Connection<Self>) -> SqlFuture<'_, bool> {
        // Not prepared: if the handler has ended the transaction, a pooler may change sessions.
        let marked = raw_sql(concat!(
            "SELECT current_setting('mcp_axum.call', true) IS NOT DISTINCT FROM 'open', ",
            durable!()
        ));
        Box::pin(async move { marked.fetch_one(&mut **connection).await?.try_get(0) })
    }

    fn try_lock<'a>(connection: &'a mut Connection<Self>, key: &'a str) -> SqlFuture<'a, bool> {
        // Advisory locks span the database. The seed keeps stores in other schemas apart.
        let lock = concat!(
            "SELECT pg_try_advisory_xact_lock( \
             hashtextextended($1, 'mcp_axum_records'::regclass::oid::bigint)), ",
            durable!()
        );
        let lock = query_scalar(lock)
            .bind(key)
            .persistent(connection.keeps_statements);
        Box::pin(lock.fetch_one(&mut **connection))
    }
}
