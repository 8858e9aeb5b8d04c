//! The event log on SQLite. It has one writer, so events get their positions as they are inserted.

use sqlx::Sqlite;

use crate::journal::JournalDialect;

/// The log's row holds the head only for when its last entry has been dropped.
macro_rules! last_position {
    () => {
        "max(head, coalesce((SELECT max(seq) FROM mcp_axum_events), 0))"
    };
}

impl JournalDialect for Sqlite {
    const HAS_LOG: &str = "SELECT count(*) FROM sqlite_schema WHERE name = 'mcp_axum_event_log'";

    const MAKE_LOG: &str = "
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
    ";

    // Positions keep up with the clock, so that none is used again after a restore.
    const APPEND: &str = concat!(
        "INSERT INTO mcp_axum_events VALUES ((SELECT max(",
        last_position!(),
        ", CAST(unixepoch('subsec') * 1e6 AS INTEGER)) + 1 FROM mcp_axum_event_log), $1, $2, $3, $4)"
    );

    const NUMBER: &str = Self::HEAD;

    const HEAD: &str = concat!(
        "SELECT ",
        last_position!(),
        " AS head, 0 AS behind FROM mcp_axum_event_log"
    );

    const OF_STREAM: &str = "SELECT * FROM mcp_axum_events INDEXED BY mcp_axum_events_stream \
        WHERE stream = $1 AND seq > $2 AND at_ms >= $3 ORDER BY seq";

    const BEFORE_PRUNING: &str = concat!("UPDATE mcp_axum_event_log SET head = ", last_position!());
}
