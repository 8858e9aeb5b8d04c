//! Turning things off.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};
use std::time::Duration;

use axum::{Router, body::Body, http::Request, routing::get};
use mcp_axum::operations::{EntryKind, LogFilter, Switch};
use mcp_axum::store::MemoryStore;
use mcp_axum::task::{Checkpoint, TaskFilter, TaskStatus};
use mcp_axum::testing::TestClient;
use mcp_axum::{Error, Mcp, Resource, TaskSupport, Tool};
use serde_json::{Value, json};
use tokio::time::sleep;
use tower::ServiceExt;

use crate::support::*;

async fn listed(client: &TestClient) -> Vec<String> {
    let list = client.request("tools/list", json!({})).await;
    let tools = list.result()["tools"].as_array().unwrap().iter();
    tools
        .map(|tool| tool["name"].as_str().unwrap().to_owned())
        .collect()
}

fn instance(store: &MemoryStore) -> Mcp {
    let tools = router([
        reading("look"),
        reading("peek"),
        Tool::new("write", "", async || "written"),
    ]);
    let tools = tools.resource(Resource::new("app://about", "about", async || "About"));
    builder()
        .store(store.clone())
        .switches()
        .build(tools.any_signed_in_caller())
        .unwrap()
}

#[tokio::test]
async fn each_stops_its_own_calls_and_lists_follow() {
    let mcp = instance(&MemoryStore::new());
    let (all, reads): (&[&str], &[&str]) = (&["look", "peek", "write"], &["look", "peek"]);
    let tokens = ["ada/acme#editor", "ada/acme#chat", "bob/globex#editor"];
    let cases: [(Switch, [&[&str]; 3]); 7] = [
        (Switch::tool(" Look "), [&["peek", "write"]; 3]),
        (
            Switch::tool("write").for_tenant("globex"),
            [all, all, reads],
        ),
        (Switch::writes(), [reads; 3]),
        (Switch::writes().for_tenant("acme"), [reads, reads, all]),
        (Switch::client("editor"), [&[], all, &[]]),
        (Switch::client("editor").for_tenant("acme"), [&[], all, all]),
        (Switch::tenant("acme"), [&[], &[], all]),
    ];
    for (switch, expected) in cases {
        mcp.operations()
            .turn_off(switch.clone(), "Back at noon.")
            .await
            .unwrap();
        for (token, on) in tokens.into_iter().zip(expected) {
            let client = TestClient::new(&mcp).token(token);
            assert_eq!(listed(&client).await, on, "{switch} {token}");
            for tool in all {
                let reply = client.call(tool, json!({})).await;
                let is_refused = reply.result()["isError"] == true;
                assert_eq!(is_refused, !on.contains(tool), "{switch} {token} {tool}");
                assert!(!is_refused || reply.tool_error().ends_with("Back at noon."));
            }
            let read = client.read("app://about").await;
            assert_eq!(read.message().get("error").is_some(), on.is_empty());
        }
        assert!(mcp.operations().turn_on(switch.clone()).await.unwrap());
        assert!(!mcp.operations().turn_on(switch).await.unwrap());
        assert_eq!(listed(&TestClient::new(&mcp).token(tokens[0])).await, all);
    }
    let misspelt = mcp.operations().turn_off(Switch::tool("lok"), "").await;
    assert_eq!(
        misspelt.unwrap_err().message(),
        "There is no tool named `lok`."
    );
}

#[tokio::test(start_paused = true)]
async fn it_holds_on_other_instances_and_new_ones_and_their_subscribers_hear() {
    let store = MemoryStore::new();
    let (first, second) = (instance(&store), instance(&store));
    let listen = async |token| {
        let wanted = json!({"notifications": {"toolsListChanged": true}});
        let mut stream = TestClient::new(&second)
            .token(token)
            .open("subscriptions/listen", wanted)
            .await;
        stream.next().await.unwrap();
        stream
    };
    let (mut own, mut other) = (listen(ADA).await, listen("bob/globex").await);
    let switch = Switch::tool("look").for_tenant("acme");
    first.operations().turn_off(switch, "").await.unwrap();
    let told = async |stream: &mut mcp_axum::testing::TestStream| {
        tokio::time::timeout(Duration::from_secs(5), stream.next())
            .await
            .ok()
            .flatten()
    };
    assert_eq!(
        told(&mut own).await.unwrap()["method"],
        "notifications/tools/list_changed"
    );
    assert_eq!(told(&mut other).await, None);
    for mcp in [second, instance(&store)] {
        let reply = TestClient::new(&mcp)
            .token(ADA)
            .call("look", json!({}))
            .await;
        assert!(reply.tool_error().contains("turned off"));
    }
}

#[tokio::test]
async fn it_covers_calls_by_name_searches_plans_and_approved_calls() {
    let tools = [
        depositing("pay").in_plans(),
        depositing("big").needs_approval(),
        Tool::plan("plan"),
    ];
    let bank = Bank::operated(tools).await;
    let url = link(&bank.call("big", of(5, "k")).await);
    bank.answer(&url, ADA, "allow").await;
    let found = async || {
        let reply = bank.call("search_tools", json!({"query": "pay"})).await;
        reply.structured()["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| tool["name"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(found().await, ["pay"]);
    let operations = bank.mcp.operations().by("grace");
    for tool in ["pay", "big"] {
        operations
            .turn_off(Switch::tool(tool), "Fraud.")
            .await
            .unwrap();
    }
    let step = json!({"tool": "pay", "arguments": {"amount": 1}});
    for (tool, arguments) in [
        (
            "call_write_tool",
            json!({"name": "pay", "arguments": of(1, "k")}),
        ),
        ("plan", json!({"steps": [step], "idempotency_key": "k"})),
        ("big", of(5, "k")),
    ] {
        assert!(
            bank.call(tool, arguments)
                .await
                .tool_error()
                .contains("Fraud")
        );
    }
    assert_eq!(found().await, [""; 0]);
    assert_eq!(bank.amounts().await, [0; 0]);
    let off = operations
        .tools(None)
        .await
        .unwrap()
        .into_iter()
        .filter(|it| it.off.is_some());
    assert_eq!(off.map(|it| it.name).collect::<Vec<_>>(), ["big", "pay"]);

    // Neither the key nor the approval was used up.
    operations.turn_on(Switch::tool("big")).await.unwrap();
    assert_eq!(
        bank.call("big", of(5, "k")).await.structured()["balance"],
        5
    );
    let changes = operations
        .activity(&LogFilter::default().subject("grace"))
        .await
        .unwrap()
        .entries;
    assert!(changes.iter().all(|it| it.kind == EntryKind::Change) && changes.len() == 3);
    assert_eq!(
        changes[1].detail.as_deref(),
        Some("Turned off the tool big for everyone. Fraud.")
    );
}

#[tokio::test(start_paused = true)]
async fn a_resumable_task_stops_at_its_checkpoint_and_does_not_resume() {
    for moves in [false, true] {
        let (store, steps) = (MemoryStore::new(), Arc::new(AtomicU8::new(0)));
        let instance = || {
            let steps = steps.clone();
            let work = async move |mut done: Checkpoint<u8>| -> Result<(), Error> {
                loop {
                    let taken = steps.fetch_add(1, SeqCst);
                    sleep(Duration::from_secs(10)).await;
                    done.save(taken).await?;
                }
            };
            let tools = router([Tool::new("work", "", work).resumable()]).any_signed_in_caller();
            builder()
                .store(store.clone())
                .switches()
                .build(tools)
                .unwrap()
        };
        let mut mcp = instance();
        TestClient::new(&mcp)
            .token(ADA)
            .with_tasks()
            .call("work", json!({}))
            .await
            .result();
        sleep(Duration::from_secs(15)).await;
        mcp.operations()
            .turn_off(Switch::writes(), "Restoring.")
            .await
            .unwrap();
        if moves {
            mcp.shutdown().await;
            mcp = instance();
        }
        sleep(Duration::from_secs(60)).await;
        assert_eq!(steps.load(SeqCst), 2);
        let tasks = mcp
            .operations()
            .tasks(TaskFilter::default())
            .await
            .unwrap()
            .tasks;
        let task = json!(mcp.tasks().get(&tasks[0].task_id).await.unwrap());
        assert!(task["result"].to_string().contains("Restoring."), "{task}");
    }
}

#[tokio::test]
async fn a_tenants_admin_cannot_tell_a_hidden_tool_from_none() {
    let hidden = reading("hidden").visible_if(|who| who.tenant() == Some("globex"));
    let bank = Bank::operated([reading("look"), hidden]).await;
    let admin = |tenant| bank.mcp.operations().for_tenant(tenant).unwrap();
    let acme = admin("acme");
    for (typed, stored) in [("HIDDEN", "HIDDEN"), ("absent", "absent"), ("LOOK", "look")] {
        acme.turn_off(Switch::tool(typed), "").await.unwrap();
        let off = acme.switches().await.unwrap();
        assert_eq!(off[0].switch.target(), Switch::tool(stored).target());
        assert!(acme.turn_on(Switch::tool(typed)).await.unwrap());
    }

    let globex = admin("globex");
    globex.turn_off(Switch::tool("hidden"), "").await.unwrap();
    let left = listed(&bank.client("bob/globex")).await;
    assert!(
        left.iter().any(|it| it == "look") && left.iter().all(|it| it != "hidden"),
        "{left:?}"
    );
}

#[tokio::test]
async fn a_tenants_admin_changes_only_its_own() {
    let endless = Tool::new("endless", "", std::future::pending::<()>).task(TaskSupport::Required);
    let hidden = reading("hidden").visible_if(|who| who.tenant() == Some("globex"));
    let bank = Bank::operated([reading("look"), endless, hidden]).await;
    let operator = bank.mcp.operations().by("grace");
    let admin = operator.clone().by("ada").for_tenant("acme").unwrap();
    let is_on =
        async |token| bank.client(token).call("look", json!({})).await.result()["isError"] != true;

    admin.turn_off(Switch::tool("look"), "Ours.").await.unwrap();
    assert!(!is_on(ADA).await && is_on("bob/globex").await);
    assert!(admin.turn_off(Switch::tenant("globex"), "").await.is_err());
    for switch in [
        Switch::tool("look").for_tenant("acme"),
        Switch::client("x"),
        Switch::tool("hidden"),
        Switch::writes().for_tenant("globex"),
    ] {
        operator.turn_off(switch, "Unpaid.").await.unwrap();
    }
    let mut seen: Vec<_> = admin
        .switches()
        .await
        .unwrap()
        .into_iter()
        .map(|it| (it.reason, it.is_locked))
        .collect();
    seen.sort();
    assert_eq!(
        seen,
        [("Ours.".to_owned(), false), ("Unpaid.".to_owned(), true)]
    );
    assert!(admin.turn_on(Switch::tool("look")).await.unwrap());
    assert!(!admin.turn_on(Switch::tool("look")).await.unwrap());
    assert!(!is_on(ADA).await);
    assert!(
        admin
            .tools(None)
            .await
            .unwrap()
            .iter()
            .all(|it| it.name != "hidden")
    );

    admin.turn_off(Switch::writes(), "Ours.").await.unwrap();
    let mut all = operator.switches().await.unwrap().into_iter();
    let theirs = all.find(|it| it.reason == "Ours.").unwrap().switch;
    assert!(operator.turn_on(theirs).await.unwrap());

    let start = async |token| {
        let created = bank
            .client(token)
            .with_tasks()
            .call("endless", json!({}))
            .await;
        created
            .result()
            .get("taskId")
            .and_then(Value::as_str)
            .unwrap()
            .to_owned()
    };
    let (own, other) = (start(ADA).await, start("eve/initech").await);
    let running = TaskFilter::default()
        .status(TaskStatus::Working)
        .tenant("initech");
    let tasks = admin.tasks(running).await.unwrap().tasks;
    assert_eq!(
        tasks.iter().map(|it| &it.task_id).collect::<Vec<_>>(),
        [&own]
    );
    assert!(admin.cancel_task(&other).await.is_err());
    assert!(admin.cancel_task(&own).await.unwrap());
    let entries = admin.activity(&LogFilter::default()).await.unwrap().entries;
    assert_eq!(
        entries
            .iter()
            .filter(|it| it.kind == EntryKind::Change)
            .count(),
        6
    );
}

#[tokio::test(start_paused = true)]
async fn a_caller_who_is_off_gets_no_task_result_by_any_way() {
    let slow = Tool::new("slow", "", async || sleep(Duration::from_secs(9)).await)
        .task(TaskSupport::Required);
    let mcp = builder()
        .store(MemoryStore::new())
        .switches()
        .build(router([slow]).any_signed_in_caller())
        .unwrap();
    let client = TestClient::new(&mcp).token(ADA).with_tasks();
    let id = client.call("slow", json!({})).await.result()["taskId"].clone();
    let stream = client
        .open(
            "subscriptions/listen",
            json!({"notifications": {"taskIds": [id]}}),
        )
        .await;
    mcp.operations()
        .turn_off(Switch::tenant("acme"), "Unpaid.")
        .await
        .unwrap();
    for reply in [
        stream.finish().await,
        client.request("tasks/get", json!({"taskId": id})).await,
    ] {
        assert!(
            reply.error()["message"]
                .as_str()
                .unwrap()
                .ends_with("Unpaid.")
        );
        assert!(
            !json!(reply.notifications())
                .to_string()
                .contains("completed")
        );
    }
    client
        .request("tasks/cancel", json!({"taskId": id}))
        .await
        .result();
}

#[tokio::test]
async fn a_client_that_is_off_cannot_take_its_token_to_the_apps_routes() {
    let mcp = instance(&MemoryStore::new());
    let app = Router::new()
        .route("/orders", get(async || ()))
        .route_layer(mcp.bearer_layer());
    mcp.operations()
        .turn_off(Switch::tenant("acme"), "")
        .await
        .unwrap();
    // With no client it is the app's own user, and no agent.
    for (token, status) in [
        ("ada/acme#editor", 403),
        ("ada/acme", 200),
        ("bob/globex#editor", 200),
    ] {
        let request = Request::get("/orders").header("authorization", format!("Bearer {token}"));
        let reply = app
            .clone()
            .oneshot(request.body(Body::empty()).unwrap())
            .await
            .unwrap();
        assert_eq!(reply.status(), status, "{token}");
    }
}
