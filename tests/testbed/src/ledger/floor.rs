//! The floor of an idempotent deposit: its SQL, sent to PostgreSQL by a bare handler.

use axum::extract::State;
use axum::routing::post;
use axum::{Json, Router};
use mcp_axum::Error;
use serde_json::{Value, json};
use sqlx::{PgPool, query, query_scalar, raw_sql};

use super::accounts::{Account, Ledger, add};
use crate::Failure;

const RECORDS: &str = r#"CREATE TABLE IF NOT EXISTS floor_records (
        key text COLLATE "C" PRIMARY KEY, version bigint NOT NULL,
        expires_at_ms bigint NOT NULL, value bytea NOT NULL);
    CREATE INDEX IF NOT EXISTS floor_records_expiry ON floor_records (expires_at_ms)"#;
const LOOK_UP: &str = "SELECT value FROM floor_records WHERE key = $1";
const LOCK: &str = "SELECT pg_try_advisory_xact_lock(hashtextextended($1, 0))";
const CLAIM: &str = "INSERT INTO floor_records \
    VALUES ($1, 1, (extract(epoch FROM statement_timestamp()) * 1000)::bigint, '')";
const RECORD: &str = "UPDATE floor_records SET version = 2, value = $2, \
    expires_at_ms = (extract(epoch FROM statement_timestamp()) * 1000)::bigint WHERE key = $1";

pub(crate) async fn routes(url: &str) -> Result<Router, Failure> {
    let Ledger::Postgres(pool) = super::connect(Some(url)).await? else {
        return Err("TESTBED_FLOOR_STORE must be PostgreSQL".into());
    };
    raw_sql(RECORDS).execute(&pool).await?;
    let handler = async |State(pool), Json(call): Json<Value>| {
        let reply = deposit(pool, &call["params"]["arguments"]).await;
        reply.map_err(Error::internal)
    };
    let routes = Router::new().route("/floor/deposit", post(handler));
    Ok(routes.with_state(pool))
}

async fn deposit(pool: PgPool, arguments: &Value) -> Result<Vec<u8>, Failure> {
    let text = |name: &str| arguments[name].as_str().ok_or("an argument is missing");
    let (key, account) = (text("idempotency_key")?, Account(text("account")?.into()));
    let amount = arguments["amount"]
        .as_i64()
        .ok_or("the amount is missing")?;
    if let Some(reply) = query_scalar(LOOK_UP)
        .bind(key)
        .fetch_optional(&pool)
        .await?
    {
        return Ok(reply);
    }
    let mut tx = pool.begin().await?;
    query(LOCK).bind(key).execute(&mut *tx).await?;
    query(CLAIM).bind(key).execute(&mut *tx).await?;
    let balance: Option<i64> = add!(&mut *tx, account, amount)?;
    let reply = json!({"balance": balance}).to_string().into_bytes();
    query(RECORD)
        .bind(key)
        .bind(&reply)
        .execute(&mut *tx)
        .await?;
    tx.commit().await?;
    Ok(reply)
}
