//! The same app on any driver.

use std::pin::pin;
use std::task::{Context, Waker};
use std::time::Duration;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::routing::{get, post};
use axum::{Json, Router};
use mcp_axum::layer::TxLayer;
use mcp_axum::route::{App, Route};
use mcp_axum::store::StoreError;
use mcp_axum::task::Checkpoint;
use mcp_axum::{
    Error, Limits, Mcp, McpRouter, Notifier, Principal, Resource, SealingKey, TaskSupport, Tool,
};
use mcp_axum_events::{Emitter, EventType, Events};
use mcp_axum_legacy::Legacy;
use mcp_axum_signin::{SignIn, User};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::sleep;

use crate::database::{Account, ByHand, Database, DepositMade, Settings};
use crate::{Failure, floor, variable};

const LEDGER: &str = "testbed://ledger";

pub async fn serve<D: Database>(settings: Settings) -> Result<(), Failure> {
    let address = variable("ADDR").unwrap_or_else(|| "127.0.0.1:3000".to_owned());
    let (database, store) = D::open(&settings).await?;
    let is_wanted = |which: &Filter, made: &DepositMade| {
        which.account.as_ref().is_none_or(|it| *it == made.account)
    };
    let made = EventType::filtered("A deposit has been made.", is_wanted).to_tenant();
    let mut builder = Mcp::builder("drivers", "1.0.0")
        .store(store.clone())
        .login(login)
        .legacy(Legacy::v2025())
        .events(Events::new().event(made).allow_loopback_webhooks());
    if let Some(key) = variable("STATE_KEY") {
        builder = builder.sealing_key(key.parse::<SealingKey>()?);
    }
    if variable("NO_QUOTAS").is_some() {
        builder = builder.limits(
            Limits::default()
                .call_rate(None)
                .calls_per_principal(10_000),
        );
    }
    let site = Router::new()
        .route("/deposits", post(deposit::<D>))
        .layer(TxLayer::new(store.clone()).login(login));
    let tools = tools::<D>(&App::new(site.clone().with_state(database.clone())));
    let mut app = site
        .route("/floor/deposit", post(floor::deposit::<D>))
        .route("/health", get("ok"))
        .with_state(database.clone());
    if variable("SIGN_IN").is_some() {
        let sign_in = SignIn::builder(format!("http://{address}"))
            .name("Drivers")
            .user(logged_in)
            .on_refresh(async |user| user)
            .login_page("/login")
            .store(store);
        let sign_in = sign_in.build().await?;
        (builder, app) = (
            builder.auth(sign_in.verifier()),
            app.merge(sign_in.router()),
        );
    }
    let mcp = builder.build(tools.with_state(database))?;
    let (listener, mut terminated) = (
        tokio::net::TcpListener::bind(address).await?,
        signal(SignalKind::terminate())?,
    );
    let serving = axum::serve(listener, app.merge(mcp.router()));
    let shutdown = async move {
        terminated.recv().await;
        mcp.shutdown().await;
    };
    Ok(serving.with_graceful_shutdown(shutdown).await?)
}

/// Every key is good.
async fn login(headers: HeaderMap) -> Option<Principal> {
    let name = headers.get("x-api-key")?.to_str().ok()?;
    (!name.is_empty()).then(|| Principal::builder("api-keys", name).tenant(name).build())
}

async fn logged_in(headers: HeaderMap) -> Option<User> {
    let mut cookies = headers.get("cookie")?.to_str().ok()?.split(';');
    cookies
        .find_map(|pair| pair.trim().strip_prefix("user="))
        .map(User::new)
}

fn tools<D: Database>(site: &App) -> McpRouter<D> {
    let as_task = Tool::new("deposit_as_task", "Deposit, as a task.", deposit::<D>);
    let steps = Tool::new(
        "deposit_steps",
        "Add 1 to an account in each step.",
        steps::<D>,
    );
    let touch = async |notifier: Notifier, _: D::Tx| notifier.resource_updated(LEDGER);
    let route = Route::post("/deposits").json::<Deposit>().transactional();
    McpRouter::new()
        .tool(
            Tool::route(
                "deposit_by_route",
                "Deposit, as the website does.",
                site,
                route,
            )
            .idempotent(),
        )
        .tool(Tool::new("deposit", "Add an amount to an account.", deposit::<D>).idempotent())
        .tool(as_task.idempotent().task(TaskSupport::Required))
        .tool(steps.resumable().idempotent())
        .tool(Tool::new("deposit_silently", "Deposit with no event.", silently::<D>).idempotent())
        .tool(Tool::new(
            "deposit_by_hand",
            "Deposit in the app's own transaction.",
            by_hand::<D>,
        ))
        .tool(Tool::new("balance", "Read an account's balance.", balance::<D>).read_only())
        .tool(Tool::new(
            "touch",
            "Say in a transaction that the ledger has changed.",
            touch,
        ))
        .tool(Tool::idempotency_status("idempotency_status"))
        .resource(Resource::new(LEDGER, "ledger", async || "The ledger"))
}

#[derive(Deserialize, JsonSchema)]
struct Deposit {
    account: Account,
    amount: i64,
    /// How long to wait after the amount is added, before the commit.
    delay_ms: Option<u64>,
    /// Whether to fail after the amount is added and the event emitted.
    fail: Option<bool>,
    /// An amount to add first in a savepoint, which is rolled back.
    undone: Option<i64>,
    /// Whether to fail while a savepoint is being made.
    abandons_savepoint: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
struct Filter {
    /// Only deposits to this account.
    account: Option<Account>,
}

#[derive(Deserialize, JsonSchema)]
struct Which {
    account: Account,
}

#[derive(Deserialize, JsonSchema)]
struct Steps {
    account: Account,
    n: u32,
    #[serde(default)]
    every_ms: u64,
}

#[derive(Serialize, JsonSchema)]
struct Balance {
    balance: i64,
}

/// For a read, or a statement that the transaction takes back: either is safe to retry.
fn unavailable(error: Failure) -> Error {
    StoreError::new(error).into()
}

/// The tool, and the website's `POST /deposits`.
async fn deposit<D: Database>(
    _: Principal,
    database: State<D>,
    emitter: Emitter,
    tx: D::Tx,
    Json(new): Json<Deposit>,
) -> Result<Json<Balance>, Error> {
    let (account, amount, fails) = (new.account.clone(), new.amount, new.fail);
    let balance = silently(database, tx, Json(new)).await?;
    emitter.emit(&DepositMade { account, amount }).await?;
    match fails {
        Some(true) => Err(Error::invalid("The deposit failed, as it was asked to.")),
        _ => Ok(balance),
    }
}

async fn silently<D: Database>(
    State(database): State<D>,
    mut tx: D::Tx,
    Json(new): Json<Deposit>,
) -> Result<Json<Balance>, Error> {
    if new.abandons_savepoint == Some(true) {
        let mut savepoint = pin!(database.undone(&mut tx, new.account.add(1)));
        let _ = savepoint
            .as_mut()
            .poll(&mut Context::from_waker(Waker::noop()));
        return Err(Error::invalid(
            "The savepoint was dropped, as it was asked to.",
        ));
    }
    if let Some(amount) = new.undone {
        database
            .undone(&mut tx, new.account.add(amount))
            .await
            .map_err(unavailable)?;
    }
    let added = database
        .in_tx(&mut tx, new.account.add(new.amount))
        .await
        .map_err(unavailable)?;
    let overflow = || Error::invalid("The balance would not fit in 64 bits, so nothing was added.");
    let balance = added.ok_or_else(overflow)?;
    if let Some(delay @ 1..) = new.delay_ms {
        sleep(Duration::from_millis(delay)).await;
    }
    Ok(Json(Balance { balance }))
}

async fn by_hand<D: Database>(
    State(database): State<D>,
    emitter: Emitter,
    Json(new): Json<Deposit>,
) -> Result<(), Error> {
    let made = DepositMade {
        account: new.account.clone(),
        amount: new.amount,
    };
    let work = ByHand {
        statements: &[new.account.add(new.amount)],
        event: Some((&emitter, &made)),
        commits: new.fail != Some(true),
    };
    database
        .by_hand(work)
        .await
        .map(drop)
        .map_err(Error::internal)
}

async fn steps<D: Database>(
    State(database): State<D>,
    mut done: Checkpoint<u32>,
    Json(steps): Json<Steps>,
) -> Result<(), Error> {
    for number in done.last().copied().unwrap_or(0) + 1..=steps.n {
        sleep(Duration::from_millis(steps.every_ms)).await;
        let mut step = done.step::<D::Tx>().await?;
        database
            .in_tx(&mut step, steps.account.add(1))
            .await
            .map_err(unavailable)?;
        step.commit(number).await?;
    }
    Ok(())
}

/// In a transaction, so that it works behind a pooler.
async fn balance<D: Database>(
    State(database): State<D>,
    Json(Which { account }): Json<Which>,
) -> Result<Json<Balance>, Error> {
    let work = ByHand {
        statements: &[account.balance()],
        event: None,
        commits: true,
    };
    let balance = database
        .by_hand(work)
        .await
        .map_err(unavailable)?
        .unwrap_or(0);
    Ok(Json(Balance { balance }))
}
