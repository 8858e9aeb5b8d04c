//! Transactions whose handlers do odd things with them.

use http::StatusCode;
use mcp_axum::Error;
use mcp_axum::store::{Store, Transaction};

use super::{begin, begin_with, eventually, number, put};
use crate::SqlStore;
use crate::dialect::postgres::BEGIN_SERIALIZABLE;
use crate::driver::Execute;

const TABLES: &str = "CREATE TABLE contract_notes (id bigint PRIMARY KEY); \
    CREATE TABLE contract_links (note bigint REFERENCES contract_notes DEFERRABLE INITIALLY DEFERRED)";
const NOTE: &str = "INSERT INTO contract_notes VALUES (1)";

pub(super) async fn check(store: &SqlStore) {
    run(store, TABLES).await;
    let broken_link = "INSERT INTO contract_links VALUES (7)";
    let (unusable, rejected) = (
        StatusCode::SERVICE_UNAVAILABLE,
        StatusCode::UNPROCESSABLE_ENTITY,
    );
    assert_fails(store, &[NOTE, "ROLLBACK"], unusable).await;
    assert_fails(store, &[NOTE, broken_link], rejected).await;
    for (statement, is_kept) in [(NOTE, true), (broken_link, false)] {
        let mut preview = begin(store).await;
        preview.pooled.execute(statement).await.expect(statement);
        let checked = preview
            .check_constraints()
            .await
            .map_err(|it| Error::from(it).status());
        assert_eq!(
            checked,
            if is_kept { Ok(()) } else { Err(rejected) },
            "{statement}"
        );
    }
    if !store.pool.is_sqlite {
        assert_fails(store, &[NOTE, NOTE], unusable).await;
        loses_a_conflict(store).await;
    }
    call(store, &[NOTE]).await.expect("a commit");
    assert_eq!(
        left(store).await,
        (1, true),
        "the write and its record commit together"
    );
}

async fn run(store: &SqlStore, script: &str) {
    let mut connection = store.pool.acquire().await.expect("a connection");
    connection.execute(script).await.expect(script);
}

/// The number of notes, and whether the call's record exists.
async fn left(store: &SqlStore) -> (i64, bool) {
    let mut connection = store.pool.acquire().await.expect("a connection");
    let notes = number(&mut connection, "SELECT count(*) FROM contract_notes").await;
    (
        notes,
        store.get("contract:call").await.expect("get").is_some(),
    )
}

/// An idempotent call, whose handler runs the statements and ignores their errors.
async fn call(store: &SqlStore, statements: &[&str]) -> Result<(), Error> {
    // The key is free once the rollback of the call before has arrived.
    let (claim, mut claimed) = (put("contract:call"), None);
    eventually("the key", async || {
        claimed = begin_with(store, &claim).await;
        claimed.is_some()
    })
    .await;
    let mut transaction = claimed.expect("it has the key");
    if !store.pool.is_sqlite {
        let duplicate = begin_with(store, &claim).await;
        assert!(duplicate.is_none(), "a duplicate is refused, with no wait");
    }
    transaction.note_lent();
    for statement in statements {
        let _ = transaction.pooled.execute(statement).await;
    }
    assert!(transaction.write(&put("contract:result")).await?);
    Ok(transaction.commit().await?)
}

async fn assert_fails(store: &SqlStore, statements: &[&str], status: StatusCode) {
    let error = call(store, statements).await.expect_err("it is no success");
    assert_eq!(error.status(), status, "{statements:?}: {error:?}");
    assert_eq!(
        left(store).await,
        (0, false),
        "{statements:?} leaves nothing"
    );
    assert!(store.get("contract:result").await.expect("get").is_none());
}

async fn loses_a_conflict(store: &SqlStore) {
    let if_empty = "INSERT INTO contract_notes SELECT pg_backend_pid() \
        WHERE NOT EXISTS (TABLE contract_notes)";
    let mut both = [begin(store).await, begin(store).await];
    for transaction in &mut both {
        transaction
            .restart(BEGIN_SERIALIZABLE)
            .await
            .expect("a new start");
        transaction.pooled.execute(if_empty).await.expect(if_empty);
        transaction.ensure_intact().await.expect("it is intact");
    }
    let [first, second] = both;
    first.commit().await.expect("the first commit");
    let lost = Error::from(second.commit().await.expect_err("the second commit"));
    assert_eq!(
        lost.status(),
        StatusCode::CONFLICT,
        "the driver gives the SQLSTATE: {lost:?}"
    );
    run(store, "DELETE FROM contract_notes").await;
}
