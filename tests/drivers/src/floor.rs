//! The floor of an idempotent deposit: its SQL, sent to PostgreSQL by a bare handler. The benchmark
//! makes the table `floor_records`, like the store's own.

use axum::Json;
use axum::extract::State;
use mcp_axum::Error;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::database::{Account, ByHand, Database, Statement};

const LOOK_UP: &str =
    "SELECT version AS n FROM floor_records WHERE key = $1 AND expires_at_ms > $2";
const CLAIM: &str = "INSERT INTO floor_records (key, version, expires_at_ms, value) \
    SELECT $1, $2, (extract(epoch FROM statement_timestamp()) * 1000)::bigint, $1 \
    WHERE pg_try_advisory_xact_lock(hashtextextended($1::text, 0)) \
    ON CONFLICT (key) DO NOTHING RETURNING version AS n";
const RECORD: &str = "UPDATE floor_records SET version = $2, value = $1 || $1, \
    expires_at_ms = (extract(epoch FROM statement_timestamp()) * 1000)::bigint \
    WHERE key = $1 RETURNING version AS n";

#[derive(Deserialize)]
pub struct Call {
    params: Params,
}

#[derive(Deserialize)]
struct Params {
    arguments: Deposit,
}

#[derive(Deserialize)]
struct Deposit {
    account: Account,
    amount: i64,
    idempotency_key: String,
}

pub async fn deposit<D: Database>(
    State(database): State<D>,
    Json(call): Json<Call>,
) -> Result<Json<Value>, Error> {
    let Deposit {
        account,
        amount,
        idempotency_key,
    } = call.params.arguments;
    let name = idempotency_key.as_bytes();
    let of_key = |sql, number| Statement { sql, name, number };
    if database
        .on_pool(of_key(LOOK_UP, 0))
        .await
        .map_err(Error::internal)?
        .is_none()
    {
        let statements = &[of_key(CLAIM, 1), account.add(amount), of_key(RECORD, 2)];
        let work = ByHand {
            statements,
            event: None,
            commits: true,
        };
        database.by_hand(work).await.map_err(Error::internal)?;
    }
    Ok(Json(json!({"balance": "added"})))
}
