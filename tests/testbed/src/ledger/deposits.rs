//! Writes that must happen once.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use mcp_axum::{Error, Input, McpRouter, TaskSupport, Tool};
use mcp_axum_events::Emitter;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::accounts::{Account, Ledger, LedgerTx, add};
use super::events::DepositMade;

pub(super) fn router() -> McpRouter<Ledger> {
    let as_task = Tool::new("deposit_as_task", "Deposit, as a task.", deposit);
    let outside = Tool::new("deposit_outside", "Deposit with no transaction.", outside);
    McpRouter::new()
        .tool(
            Tool::new("deposit", "Add an amount to an account.", deposit)
                .idempotent()
                .log_arguments(["account", "amount"])
                .in_plans(),
        )
        .tool(Tool::plan("run_plan"))
        .tool(as_task.idempotent().task(TaskSupport::Required))
        .tool(outside.idempotent())
        .tool(Tool::new(
            "deposit_by_hand",
            "Deposit in the app's own transaction.",
            by_hand,
        ))
        .tool(Tool::new("deposit_silently", "Deposit with no event.", silent).idempotent())
        .tool(Tool::new(
            "deposit_confirmed",
            "Deposit once for each confirmation.",
            confirmed,
        ))
        .tool(Tool::new("balance", "Read an account's balance.", balance).read_only())
        .tool(Tool::idempotency_status("idempotency_status"))
}

/// The memory store has no transactions, and so no preview.
pub(super) fn approved(ledger: &Ledger) -> Tool<Ledger> {
    let tool = Tool::new(
        "deposit_approved",
        "Deposit, once a person has approved.",
        deposit,
    );
    match ledger {
        Ledger::Memory(_) => tool,
        _ => tool.with_preview().in_plans(),
    }
    .idempotent()
    .needs_approval()
}

#[derive(Deserialize, JsonSchema)]
struct Deposit {
    account: Account,
    amount: i64,
    /// How long to wait after the amount is added, before the commit.
    delay_ms: Option<u64>,
    /// Whether to fail after the amount is added and the event emitted.
    fail: Option<bool>,
}

impl Deposit {
    fn delay(&self) -> Duration {
        Duration::from_millis(self.delay_ms.unwrap_or(0))
    }
}

#[derive(Deserialize, JsonSchema)]
struct Which {
    account: Account,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Balance {
    pub(super) balance: i64,
}

async fn deposit(
    tx: LedgerTx,
    emitter: Emitter,
    Json(new): Json<Deposit>,
) -> Result<Json<Balance>, Error> {
    let (account, amount, fails) = (new.account.clone(), new.amount, new.fail);
    let balance = silent(tx, Json(new)).await?;
    emitter.emit(&DepositMade { account, amount }).await?;
    match fails {
        Some(true) => Err(Error::invalid("The deposit failed, as it was asked to.")),
        _ => Ok(balance),
    }
}

async fn silent(mut tx: LedgerTx, Json(new): Json<Deposit>) -> Result<Json<Balance>, Error> {
    let balance = tx.add(&new.account, new.amount, new.delay()).await?;
    Ok(Json(Balance { balance }))
}

async fn outside(
    State(ledger): State<Ledger>,
    Json(new): Json<Deposit>,
) -> Result<Json<Balance>, Error> {
    let balance = ledger.add(&new.account, new.amount).await?;
    tokio::time::sleep(new.delay()).await;
    Ok(Json(Balance { balance }))
}

async fn by_hand(
    State(ledger): State<Ledger>,
    emitter: Emitter,
    Json(Deposit {
        account,
        amount,
        fail,
        ..
    }): Json<Deposit>,
) -> Result<(), Error> {
    let Ledger::Postgres(pool) = ledger else {
        return Err(Error::invalid("This tool needs PostgreSQL."));
    };
    let mut tx = pool.begin().await.map_err(Error::internal)?;
    let _: Option<i64> = add!(&mut *tx, account, amount).map_err(Error::internal)?;
    emitter
        .emit_in(&mut *tx, &DepositMade { account, amount })
        .await?;
    match fail {
        Some(true) => tx.rollback().await,
        _ => tx.commit().await,
    }
    .map_err(Error::internal)
}

async fn confirmed(
    input: Input,
    tx: LedgerTx,
    emitter: Emitter,
    Json(new): Json<Deposit>,
) -> Result<Json<Balance>, Error> {
    let question = format!("Deposit {}?", new.amount);
    input.confirm_once("confirm", &question).await?;
    deposit(tx, emitter, Json(new)).await
}

async fn balance(
    State(ledger): State<Ledger>,
    Json(Which { account }): Json<Which>,
) -> Result<Json<Balance>, Error> {
    let balance = ledger.balance(&account).await?;
    Ok(Json(Balance { balance }))
}
