//! Tasks that resume.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use mcp_axum::task::Checkpoint;
use mcp_axum::{Error, McpRouter, Progress, Tool};
use mcp_axum_sqlx::Tx;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::{Postgres, Sqlite};
use tokio::time::sleep;

use super::Ledger;
use super::accounts::{self, Account};

pub(super) fn router() -> McpRouter<Ledger> {
    let deposits = Tool::new(
        "deposit_steps",
        "Add 1 to an account in each step.",
        deposit_steps,
    );
    McpRouter::new()
        .tool(Tool::new("steps", "Take some steps, and save each.", steps).resumable())
        .tool(deposits.resumable().idempotent())
        .tool(
            Tool::new(
                "deposit_and_fail",
                "Add 1 to an account, and fail.",
                deposit_and_fail,
            )
            .resumable(),
        )
        .tool(Tool::task_status("task_status"))
        .tool(Tool::task_cancel("task_cancel"))
}

#[derive(Deserialize, JsonSchema)]
struct Pace {
    n: u32,
    #[serde(default)]
    every_ms: u32,
}

#[derive(Serialize, JsonSchema)]
struct Taken {
    steps: u32,
    /// The steps that were saved when its last run began.
    resumed_at: u32,
}

async fn steps(
    mut done: Checkpoint<u32>,
    progress: Progress,
    Json(pace): Json<Pace>,
) -> Result<Json<Taken>, Error> {
    let resumed_at = done.last().copied().unwrap_or(0);
    for step in resumed_at + 1..=pace.n {
        sleep(Duration::from_millis(pace.every_ms.into())).await;
        done.save(step).await?;
        progress
            .report_with(step.into(), Some(pace.n.into()), &format!("Step {step}"))
            .await;
    }
    Ok(Json(Taken {
        steps: pace.n,
        resumed_at,
    }))
}

#[derive(Deserialize, JsonSchema)]
struct Deposits {
    account: Account,
    #[serde(flatten)]
    pace: Pace,
}

async fn deposit_steps(
    State(ledger): State<Ledger>,
    mut done: Checkpoint<u32>,
    Json(Deposits { account, pace }): Json<Deposits>,
) -> Result<Json<Taken>, Error> {
    let resumed_at = done.last().copied().unwrap_or(0);
    for number in resumed_at + 1..=pace.n {
        sleep(Duration::from_millis(pace.every_ms.into())).await;
        match &ledger {
            Ledger::Memory(_) => {
                ledger.add(&account, 1).await?;
                done.save(number).await?;
            }
            Ledger::Sqlite(_) => {
                let mut step = done.step::<Tx<Sqlite>>().await?;
                let _: Option<i64> =
                    accounts::add!(&mut **step, account, 1_i64).map_err(Error::internal)?;
                step.commit(number).await?;
            }
            Ledger::Postgres(_) => {
                let mut step = done.step::<Tx<Postgres>>().await?;
                let _: Option<i64> =
                    accounts::add!(&mut **step, account, 1_i64).map_err(Error::internal)?;
                step.commit(number).await?;
            }
        }
    }
    Ok(Json(Taken {
        steps: pace.n,
        resumed_at,
    }))
}

#[derive(Deserialize, JsonSchema)]
struct Runs {
    account: Account,
}

/// The balance counts its runs.
async fn deposit_and_fail(
    State(ledger): State<Ledger>,
    Json(Runs { account }): Json<Runs>,
) -> Result<(), Error> {
    ledger.add(&account, 1).await?;
    Err(Error::internal("it always fails"))
}
