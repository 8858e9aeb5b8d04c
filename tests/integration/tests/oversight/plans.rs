use std::time::Duration;

use axum::Router;
use axum::routing::post;
use futures_util::future::join_all;
use mcp_axum::operation::{Next, Operation, from_fn};
use mcp_axum::route::{App, Route};
use mcp_axum::{Error, Input, Limits, McpRouter, Tool};
use mcp_axum_sqlx::Tx;
use serde_json::{Value, json};
use tower::limit::ConcurrencyLimitLayer;

use crate::support::*;

fn step(tool: &str, amount: impl Into<Value>) -> Value {
    json!({"tool": tool, "arguments": {"amount": amount.into()}})
}

fn plan(steps: &[Value]) -> Value {
    json!({"steps": steps, "idempotency_key": "k"})
}

fn router(more: impl IntoIterator<Item = Tool>) -> McpRouter {
    let app = App::new(Router::new().route("/", post(deposit)));
    let route = Tool::route("route", "", &app, Route::post("/").json::<Deposit>());
    let tools = [
        Tool::plan("plan"),
        depositing("t").in_plans(),
        route.in_plans(),
        depositing("alone"),
    ];
    tools
        .into_iter()
        .chain(more)
        .fold(McpRouter::new(), McpRouter::tool)
}

async fn bank(more: impl IntoIterator<Item = Tool>) -> Bank {
    Bank::with(Some(page()), Limits::default(), router(more)).await
}

#[tokio::test]
async fn its_steps_happen_once_and_can_use_earlier_results() {
    let bank = bank([]).await;
    let keyed = json!({"tool": " t", "arguments": of(1, "its own")});
    let earlier = |pointer| json!({"$result": pointer});
    let mut steps = plan(&[
        keyed,
        step("route", 2),
        step("t", earlier("/1/balance")),
        step("route", earlier("#/results/2/balance")),
    ]);
    let balances = |reply: &Value| -> Vec<_> {
        (0..4)
            .map(|at| reply["results"][at]["balance"].clone())
            .collect()
    };

    steps["preview"] = true.into();
    assert_eq!(
        balances(bank.call("plan", steps.clone()).await.structured()),
        [1, 3, 6, 12]
    );
    assert_eq!(
        (bank.amounts().await, bank.records("idempotency:").await),
        (vec![], 0)
    );

    steps["preview"] = false.into();
    let replies = join_all((0..3).map(|_| bank.call("plan", steps.clone()))).await;
    assert!(
        replies
            .iter()
            .any(|it| it.result()["isError"] != true && !it.is_replay())
    );
    let again = bank.call("plan", steps).await;
    assert!(again.is_replay());
    assert_eq!(balances(again.structured()), [1, 3, 6, 12]);
    assert_eq!(
        (bank.amounts().await, bank.records("idempotency:").await),
        (vec![1, 2, 3, 6], 1)
    );
}

#[tokio::test]
async fn a_failure_names_its_step_and_nothing_is_done() {
    let refuse = from_fn(async |_: Operation, _: Next| Err(Error::invalid("Not today.")));
    let asks = async |input: Input, _: Tx<sqlx::Sqlite>| input.confirm("sure", "Sure?").await;
    let panics = async |_: Tx<sqlx::Sqlite>| -> &str { panic!("as it should") };
    let slow = async |_: Tx<sqlx::Sqlite>| std::future::pending::<()>().await;
    let more = [
        depositing("layered").layer(refuse),
        depositing("hidden").visible_if(|_| false),
        depositing("scoped").scope("admin"),
        Tool::new("asks", "", asks),
        Tool::new("panics", "", panics),
        Tool::new("slow", "", slow).call_time(Duration::from_millis(50)),
    ];
    let bank = bank(more.map(Tool::in_plans)).await;
    let client = bank.asking();
    for (last, cause) in [
        (step("t", -9), "overdrawn"),
        (step("route", -9), "overdrawn"),
        (step("t", "many"), "amount"),
        (step("t", json!({"$result": "/0/missing"})), "/0/missing"),
        (step("t", json!({"$result": "/1/id"})), "earlier step"),
        (step("alone", 1), "cannot be a step"),
        (
            json!({"tool": "plan", "arguments": plan(&[step("t", 1)])}),
            "cannot be a step",
        ),
        (step("hidden", 1), "no such tool"),
        (step("layered", 1), "Not today"),
        (step("scoped", 1), "scope"),
        (json!({"tool": "asks"}), "asks for input"),
        (json!({"tool": "panics"}), "internal error"),
        (json!({"tool": "slow"}), "call_time"),
    ] {
        let reply = client
            .call("plan", plan(&[step("t", 1), last.clone()]))
            .await;
        let said = reply.message().to_string();
        for part in [
            "index 1",
            last["tool"].as_str().unwrap(),
            cause,
            "Nothing was done",
        ] {
            assert!(said.contains(part), "{part} is not in {said}");
        }
        assert_eq!(reply.status() == 403, cause == "scope");
    }
    let deferred = json!({"tool": "t", "arguments": {"amount": 1, "after": 99}});
    assert!(
        bank.call("plan", plan(&[step("t", 1), deferred]))
            .await
            .tool_error()
            .contains("Nothing was written")
    );
    assert_eq!(
        (bank.amounts().await, bank.records("idempotency:").await),
        (vec![], 0)
    );
}

#[tokio::test]
async fn it_is_approved_or_confirmed_once_as_a_whole() {
    let large = depositing("large").needs_approval_if(|new: Deposit| new.amount > 100);
    let asked = depositing("asked").confirm(|new: Deposit| format!("Deposit {}?", new.amount));
    let bank = bank([large.in_plans(), asked.in_plans()]).await;
    let with_key = |key: &str, steps: &[Value]| json!({"steps": steps, "idempotency_key": key});

    bank.call("plan", with_key("a", &[step("large", 100)]))
        .await;
    // What a reference will hold is not known in advance.
    link(
        &bank
            .call(
                "plan",
                with_key(
                    "b",
                    &[step("t", 1), step("large", json!({"$result": "/0/id"}))],
                ),
            )
            .await,
    );
    let whole = with_key(
        "c",
        &[step("asked", 1), step("large", "101"), step("large", 102)],
    );
    let page = bank
        .answer(&link(&bank.call("plan", whole.clone()).await), ADA, "allow")
        .await;
    assert!(
        page.contains("these 3 steps") && page.contains("304"),
        "{page}"
    );
    assert_eq!(bank.amounts().await, [100]);
    bank.call("plan", whole.clone()).await;
    assert!(bank.call("plan", whole).await.is_replay());

    let two = with_key("d", &[step("asked", 7), step("asked", 8)]);
    let client = bank.asking();
    let question = client.call("plan", two.clone()).await.result()["inputRequests"].clone();
    assert_eq!(
        question["mcp-axum/confirm"]["params"]["message"],
        "Deposit 7?\nDeposit 8?"
    );
    client
        .accept("mcp-axum/confirm", json!({"ok": true}))
        .call("plan", two)
        .await;
    assert_eq!(bank.amounts().await, [100, 1, 101, 102, 7, 8]);
}

#[tokio::test]
async fn its_result_takes_the_scopes_of_its_steps() {
    let bank = bank([
        depositing("scoped").scope("write").in_plans(),
        Tool::idempotency_status("status"),
    ])
    .await;
    let (steps, weaker) = (plan(&[step("scoped", 1)]), bank.client("ada/acme"));
    bank.call("plan", steps.clone()).await;
    let retry = weaker.call("plan", steps).await;
    let said = retry.message().to_string();
    assert_eq!(retry.status(), 403);
    assert!(!said.contains("Nothing was done"), "{said}");
    let question = json!({"tool": "plan", "idempotency_key": "k"});
    assert_eq!(weaker.call("status", question.clone()).await.status(), 403);
    assert_eq!(
        bank.call("status", question).await.structured()["status"],
        "done"
    );
}

#[tokio::test]
async fn each_step_meets_the_limits_and_the_routers_layers() {
    let large = Tool::new("large", "", async || "x".repeat(3000)).in_plans();
    let limits = Limits::default()
        .plan_steps(8)
        .result_size(10_000)
        .call_rate(Some(1))
        .call_burst(14);
    let bank = Bank::with(
        None,
        limits,
        router([large]).layer(ConcurrencyLimitLayer::new(1)),
    )
    .await;
    let repeated = |step: Value, times| plan(&vec![step; times]);
    assert!(
        bank.call("plan", repeated(step("t", 1), 9))
            .await
            .tool_error()
            .contains("plan_steps")
    );
    let too_large = bank
        .call("plan", repeated(json!({"tool": "large"}), 2))
        .await;
    assert_eq!(too_large.error()["data"]["limit"], "result_size");
    assert_eq!(
        bank.call("plan", repeated(step("t", 1), 8))
            .await
            .structured()["results"][7]["balance"],
        8
    );
    let too_fast = bank
        .call(
            "plan",
            json!({"steps": vec![step("t", 1); 8], "idempotency_key": "2"}),
        )
        .await;
    assert_eq!(too_fast.status(), 429);
    assert_eq!(bank.amounts().await, [1; 8]);
}
