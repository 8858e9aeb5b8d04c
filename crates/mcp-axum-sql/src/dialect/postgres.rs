//! The SQL for PostgreSQL.

use super::{Deferred, Failure, LogSql, Sql};

/// Makes the server free the locks of a vanished machine in about 30 s, not two hours. Like all
/// settings here, these end with the transaction. `$set` writes each as a statement or a condition.
macro_rules! tcp_settings {
    ($set:ident) => {
        concat!(
            $set!("tcp_keepalives_idle", 15),
            $set!("tcp_keepalives_interval", 5),
            // This also bounds the number of probes.
            $set!("tcp_user_timeout", 30000)
        )
    };
}

macro_rules! then_set {
    ($name:literal, $value:literal) => {
        concat!("; SET LOCAL ", $name, " = '", $value, "'")
    };
}

macro_rules! set_and {
    ($name:literal, $value:literal) => {
        concat!(
            "set_config('",
            $name,
            "', '",
            $value,
            "', true) IS NOT NULL AND "
        )
    };
}

/// The mark of a handler's transaction, and its other settings.
macro_rules! call_settings {
    ($set:ident) => {
        concat!($set!("mcp_axum.call", "on"), tcp_settings!($set))
    };
}

/// An expression that makes the commit durable. A `synchronous_commit` stronger than `off` is the
/// operator's choice, and stays.
macro_rules! durable {
    () => {
        "CASE current_setting('synchronous_commit') \
         WHEN 'off' THEN set_config('synchronous_commit', 'on', true) ELSE '' END"
    };
}

/// It holds no query, after which a handler could not set the isolation level. So the commit is
/// made durable later: by our own writes, or by the check after a handler's.
macro_rules! begin_call {
    ($mode:literal) => {
        concat!("BEGIN", $mode, call_settings!(then_set))
    };
}

pub(crate) const BEGIN_READ_COMMITTED: &str = begin_call!(" ISOLATION LEVEL READ COMMITTED");
pub(crate) const BEGIN_REPEATABLE_READ: &str = begin_call!(" ISOLATION LEVEL REPEATABLE READ");
pub(crate) const BEGIN_SERIALIZABLE: &str = begin_call!(" ISOLATION LEVEL SERIALIZABLE");

/// An expression that fails once the transaction of `begin_call` has ended, and its mark with it.
macro_rules! is_intact {
    () => {
        concat!(
            "current_setting('mcp_axum.call')::bool AND ",
            durable!(),
            " IS NOT NULL"
        )
    };
}

/// An expression that reserves the key `$1`. Advisory locks span the database, and the seed keeps
/// stores in other schemas apart.
macro_rules! lock_key {
    () => {
        "pg_try_advisory_xact_lock(hashtextextended($1, 'mcp_axum_records'::regclass::oid::bigint))"
    };
}

pub(super) static SQL: Sql = Sql {
    migrations: &[r#"
        CREATE TABLE mcp_axum_schema (version bigint PRIMARY KEY);
        INSERT INTO mcp_axum_schema VALUES (0);
        CREATE TABLE mcp_axum_records (
            key text COLLATE "C" PRIMARY KEY,
            version bigint NOT NULL,
            expires_at_ms bigint NOT NULL,
            value bytea NOT NULL
        );
        CREATE INDEX mcp_axum_records_expiry ON mcp_axum_records (expires_at_ms);
    "#],
    // Not `to_regclass`, whose cache can miss a table made while this waited for the lock.
    has_table: "SELECT count(*) FROM pg_tables \
        WHERE tablename = $1 AND schemaname = current_schema()",
    begin_migration: concat!(
        "BEGIN ISOLATION LEVEL READ COMMITTED",
        tcp_settings!(then_set),
        "; SELECT ",
        durable!(),
        // The lock's number is "mcp_axum" in ASCII.
        "; SELECT pg_advisory_xact_lock(x'6d63705f6178756d'::bigint)"
    ),
    // At a stricter level, the loser of a race would fail and not be told that it lost. The lock
    // timeout frees the connection of a write that its caller has given up on, and the idle timeout
    // frees the row of one whose connection died behind a proxy.
    begin_write: concat!(
        "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '10s'; ",
        "SET LOCAL idle_in_transaction_session_timeout = '20s'",
        tcp_settings!(then_set),
        "; SELECT ",
        durable!()
    ),
    // The handler's statements get the isolation level that the app has chosen.
    begin_call: begin_call!(""),
    check_call: concat!("SELECT ", is_intact!()),
    reserve_key: Some(concat!("(SELECT ", is_intact!(), " AND ", lock_key!(), ")")),
    // In a prepared statement the settings cost less than in a script, which is parsed each time.
    begin_by_insert: Some(concat!(
        "(SELECT ",
        call_settings!(set_and),
        durable!(),
        " IS NOT NULL AND ",
        lock_key!(),
        ")"
    )),
    deferred: Deferred::Check("SET CONSTRAINTS ALL IMMEDIATE"),
    // Not `now()`, which stands still during a transaction.
    now: "(date_part('epoch', statement_timestamp()) * 1000)::bigint",
    skip_locked: "FOR UPDATE SKIP LOCKED",
    failure,
    log: LOG,
};

fn failure(sqlstate: &str) -> Option<Failure> {
    Some(match (sqlstate, sqlstate.get(..2)?) {
        // A serialization failure, or a deadlock.
        ("40001" | "40P01", _) => Failure::Conflict,
        // A constraint, or what a constraint trigger raises.
        ("P0001", _) | (_, "22" | "23") => Failure::Constraint,
        // No privilege, no schema that the role may use, or a read-only server.
        ("42501" | "3F000" | "25006", _) => Failure::Forbidden,
        _ => return None,
    })
}

/// The order in which PostgreSQL hands out numbers is not that of its commits. So a transaction
/// adds its events to a queue, and a short one later moves those that have committed into the log.
/// An emitter takes no lock that another wants, and an open transaction holds nobody up.
const LOG: LogSql = LogSql {
    make: r#"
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
    "#,
    append: "INSERT INTO mcp_axum_event_queue (stream, id, at_ms, data) VALUES ($1, $2, $3, $4)",
    // One message is one transaction, so no lock is held while the server waits for this instance.
    // The commit is durable, or a crash could give an event that was seen a second position.
    // Positions keep up with the clock, so that none is used again after a restore or a failover.
    number: Some(concat!(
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
         WHERE EXISTS (SELECT FROM numbered)"
    )),
    head: "SELECT head, CASE WHEN (SELECT min(turn) FROM mcp_axum_event_queue) IS NULL \
        THEN 0 ELSE 1 END::bigint AS behind FROM mcp_axum_event_log LIMIT 1",
    // With `stream = $1`, the planner may walk the primary key through all other streams.
    of_stream: "SELECT * FROM mcp_axum_events \
        WHERE (stream, seq) > ($1, $2) AND stream <= $1 AND at_ms >= $3 ORDER BY stream, seq",
    before_pruning: "SELECT pg_advisory_xact_lock('mcp_axum_event_log'::regclass::oid::int, 2)",
};
