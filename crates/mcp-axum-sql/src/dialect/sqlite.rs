//! The SQL for SQLite.

use super::{Deferred, Failure, LogSql, Sql};

// A deferred transaction that reads first can be refused the write lock, with no wait.
const BEGIN_WRITE: &str = "PRAGMA synchronous = FULL; BEGIN IMMEDIATE";

pub(super) static SQL: Sql = Sql {
    migrations: &["
        CREATE TABLE mcp_axum_schema (version INTEGER PRIMARY KEY) STRICT;
        INSERT INTO mcp_axum_schema VALUES (0);
        CREATE TABLE mcp_axum_records (
            key TEXT PRIMARY KEY,
            version INTEGER NOT NULL,
            expires_at_ms INTEGER NOT NULL,
            value BLOB NOT NULL
        ) STRICT;
        CREATE INDEX mcp_axum_records_expiry ON mcp_axum_records (expires_at_ms);
    "],
    has_table: "SELECT count(*) FROM sqlite_schema WHERE name = $1",
    begin_migration: BEGIN_WRITE,
    begin_write: BEGIN_WRITE,
    begin_call: "PRAGMA synchronous = FULL; BEGIN IMMEDIATE; SAVEPOINT mcp_axum_call",
    check_call: "RELEASE mcp_axum_call; SAVEPOINT mcp_axum_call",
    reserve_key: None,
    begin_by_insert: None,
    // Only a foreign key can be deferred.
    deferred: Deferred::Count(
        "SELECT count(*) FROM sqlite_schema AS own, pragma_foreign_key_check(own.name) \
         WHERE own.type = 'table' AND (SELECT * FROM pragma_foreign_keys) \
         AND (own.sql LIKE '%DEFERRED%' OR (SELECT * FROM pragma_defer_foreign_keys))",
    ),
    now: "CAST(unixepoch('subsec') * 1000 AS INTEGER)",
    skip_locked: "",
    failure,
    log: LOG,
};

fn failure(extended_code: &str) -> Option<Failure> {
    match extended_code.parse::<i32>().ok()? & 0xff {
        5 => Some(Failure::Busy),
        8 => Some(Failure::Forbidden),
        19 => Some(Failure::Constraint),
        _ => None,
    }
}

/// The log's row holds the head only for when its last entry has been dropped.
macro_rules! last_position {
    () => {
        "max(head, coalesce((SELECT max(seq) FROM mcp_axum_events), 0))"
    };
}

/// There is one writer, so events get their positions as they are inserted.
const LOG: LogSql = LogSql {
    make: "
        CREATE TABLE mcp_axum_event_log (
            version INTEGER PRIMARY KEY,
            secret TEXT NOT NULL,
            head INTEGER NOT NULL
        ) STRICT;
        INSERT INTO mcp_axum_event_log VALUES (1, hex(randomblob(32)), 0);
        CREATE TABLE mcp_axum_events (
            seq INTEGER PRIMARY KEY,
            stream TEXT NOT NULL,
            id TEXT NOT NULL,
            at_ms INTEGER NOT NULL,
            data TEXT NOT NULL
        ) STRICT;
        CREATE INDEX mcp_axum_events_stream ON mcp_axum_events (stream);
        CREATE TABLE mcp_axum_events_dropped (stream TEXT PRIMARY KEY, seq INTEGER NOT NULL) STRICT;
    ",
    // Positions keep up with the clock, so that none is used again after a restore.
    append: concat!(
        "INSERT INTO mcp_axum_events VALUES ((SELECT max(",
        last_position!(),
        ", CAST(unixepoch('subsec') * 1e6 AS INTEGER)) + 1 FROM mcp_axum_event_log), $1, $2, $3, $4)"
    ),
    number: None,
    head: concat!(
        "SELECT ",
        last_position!(),
        " AS head, 0 AS behind FROM mcp_axum_event_log"
    ),
    of_stream: "SELECT * FROM mcp_axum_events INDEXED BY mcp_axum_events_stream \
        WHERE stream = $1 AND seq > $2 AND at_ms >= $3 ORDER BY seq",
    before_pruning: concat!("UPDATE mcp_axum_event_log SET head = ", last_position!()),
};
