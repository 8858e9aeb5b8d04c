//! The order in which PostgreSQL hands out numbers is not that of its commits. So a transaction
//! adds its events to a queue, and a short one later moves those that have committed into the log.
//! An emitter takes no lock that another wants, and an open transaction holds nobody up.

use sqlx::Postgres;

use super::dialect::durable;
use crate::journal::JournalDialect;

macro_rules! head {
    () => {
        "SELECT head, CASE WHEN (SELECT min(turn) FROM mcp_axum_event_queue) IS NULL \
         THEN 0 ELSE 1 END::bigint AS behind FROM mcp_axum_event_log"
    };
}

impl JournalDialect for Postgres {
    const HAS_LOG: &str = "SELECT count(*) FROM pg_tables \
        WHERE tablename = 'mcp_axum_event_log' AND schemaname = current_schema()";

    const MAKE_LOG: &str = r#"
        CREATE TABLE mcp_axum_event_log (
            version bigint PRIMARY KEY,
            secret text NOT NULL,
            head bigint NOT NULL
        );
        INSERT INTO mcp_axum_event_log
            VALUES (1, gen_random_uuid()::text || gen_random_uuid()::text, 0);
        CREATE TABLE mcp_axum_event_queue (
            turn bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
            stream text NOT NULL,
            id text NOT NULL,
            at_ms bigint NOT NULL,
            data text NOT NULL
        );
        CREATE TABLE mcp_axum_events (
            seq bigint PRIMARY KEY,
            stream text COLLATE "C" NOT NULL,
            id text NOT NULL,
            at_ms bigint NOT NULL,
            data text NOT NULL
        );
        CREATE INDEX mcp_axum_events_stream ON mcp_axum_events (stream, seq);
        CREATE TABLE mcp_axum_events_dropped (stream text PRIMARY KEY, seq bigint NOT NULL);
    "#;

    const APPEND: &str =
        "INSERT INTO mcp_axum_event_queue (stream, id, at_ms, data) VALUES ($1, $2, $3, $4)";

    // One message is one transaction, so no lock is held while the server waits for this instance.
    // The commit is durable, or a crash could give an event that was seen a second position.
    // Positions keep up with the clock, so that none is used again after a restore or a failover.
    const NUMBER: &str = concat!(
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '10s'; \
         SELECT pg_advisory_xact_lock('mcp_axum_event_log'::regclass::oid::int, 1), ",
        durable!(),
        "; WITH moved AS ( \
           DELETE FROM mcp_axum_event_queue WHERE turn = ANY (ARRAY( \
             SELECT turn FROM mcp_axum_event_queue ORDER BY turn LIMIT 1000)) RETURNING * \
         ), numbered AS ( \
           INSERT INTO mcp_axum_events \
           SELECT (SELECT greatest(head, (extract(epoch FROM clock_timestamp()) * 1e6)::bigint) \
               FROM mcp_axum_event_log) + row_number() OVER (ORDER BY turn), \
             stream, id, at_ms, data FROM moved RETURNING seq \
         ) UPDATE mcp_axum_event_log SET head = (SELECT max(seq) FROM numbered) \
         WHERE EXISTS (SELECT FROM numbered); ",
        head!()
    );

    const HEAD: &str = concat!(head!(), " LIMIT 1");

    // With `stream = $1`, the planner may walk the primary key through all other streams.
    const OF_STREAM: &str = "SELECT * FROM mcp_axum_events \
        WHERE (stream, seq) > ($1, $2) AND stream <= $1 AND at_ms >= $3 ORDER BY stream, seq";

    const BEFORE_PRUNING: &str =
        "SELECT pg_advisory_xact_lock('mcp_axum_event_log'::regclass::oid::int, 2)";
}
