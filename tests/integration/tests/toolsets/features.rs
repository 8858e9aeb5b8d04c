//! A toolset's entries with the rest of the library.

use axum::Json;
use axum::extract::Path;
use mcp_axum::operation::{Next, Operation, from_fn};
use mcp_axum::store::MemoryStore;
use mcp_axum::task::Checkpoint;
use mcp_axum::{Completing, Error, McpRouter, Prompt, Resource, Tool};
use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn pages_merge_the_catalogue_and_the_toolset() {
    let tools = |names: [&str; 3]| router(names.map(|name| saying(name, "")));
    let builder = in_memory()
        .page_size(2)
        .toolsets(for_acme(move || tools(["a", "c", "f"])));
    let client = client(&builder.build(tools(["b", "c", "d"])).unwrap());
    let (mut pages, mut cursor) = (Vec::new(), json!(""));
    while !cursor.is_null() {
        let reply = client
            .request("tools/list", json!({"cursor": cursor}))
            .await;
        assert_eq!(reply.result()["cacheScope"], "private");
        pages.push(names(reply.result()).concat());
        cursor = reply.result()["nextCursor"].clone();
    }
    assert_eq!(pages, ["ab", "cd", "f"]);
}

#[tokio::test]
async fn scopes_layers_headers_and_keys_apply() {
    let (runs, wrapped) = (Counter::default(), Counter::default());
    let (run, wrap) = (runs.clone(), wrapped.clone());
    let own = move || {
        let run = run.clone();
        let region = json!({"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}});
        let pay = Tool::new("pay", "", move || async move { run.add().to_string() });
        router([
            pay.scope("pay").idempotent(),
            saying("near", "near").read_only().input_schema(region),
        ])
    };
    let layer = from_fn(move |operation: Operation, next: Next| {
        wrap.add();
        next.run(operation)
    });
    let shared = router([Tool::idempotency_status("status")]).layer(layer);
    let mcp = in_memory().toolsets(for_acme(own)).build(shared).unwrap();
    let (payer, key) = (
        client_as(&mcp, "u1/acme/pay"),
        json!({"idempotency_key": "k"}),
    );
    assert_eq!(client(&mcp).call("pay", key.clone()).await.status(), 403);
    assert_eq!(payer.call("pay", key.clone()).await.text(), "1");
    mcp.toolsets().invalidate(&owner("acme"));
    assert!(payer.call("pay", key).await.is_replay());
    assert_eq!((runs.get(), wrapped.get()), (1, 2));
    let status = payer
        .call("status", json!({"tool": "pay", "idempotency_key": "k"}))
        .await;
    assert_eq!(status.structured()["status"], "done");

    let near = async |header| {
        payer
            .clone()
            .header("mcp-param-region", header)
            .call("near", json!({"region": "eu"}))
            .await
    };
    assert_eq!(
        (near("eu").await.text(), near("us").await.status().as_u16()),
        ("near".into(), 400)
    );
}

#[tokio::test(start_paused = true)]
async fn prompts_and_resources_are_read_completed_and_subscribed_to() {
    let own = || {
        let note = Resource::new("own://{id}", "note", async |Path(id): Path<String>| id);
        let note = note.complete("id", async |typed: Completing| {
            vec![format!("{}7", typed.value())]
        });
        McpRouter::new()
            .resource(note)
            .prompt(Prompt::new("hello", "", async || "Hi"))
    };
    let mcp = in_memory()
        .toolsets(for_acme(own))
        .build(McpRouter::new())
        .unwrap();
    let completing = json!({"ref": {"type": "ref/resource", "uri": "own://{id}"}, "argument": {"name": "id", "value": "4"}});
    let wanted = json!({"notifications": {"resourceSubscriptions": ["own://1"]}});
    for (token, is_owner) in [(OWNER, true), ("u1/globex", false)] {
        for (method, params, pointer, expected) in [
            (
                "resources/read",
                json!({"uri": "own://5"}),
                "/result/contents/0/text",
                "5",
            ),
            (
                "prompts/get",
                json!({"name": "hello"}),
                "/result/messages/0/content/text",
                "Hi",
            ),
            ("prompts/list", json!({}), "/result/prompts/0/name", "hello"),
            (
                "resources/templates/list",
                json!({}),
                "/result/resourceTemplates/0/name",
                "note",
            ),
            (
                "completion/complete",
                completing.clone(),
                "/result/completion/values/0",
                "47",
            ),
            (
                "subscriptions/listen",
                wanted.clone(),
                "/params/notifications/resourceSubscriptions/0",
                "own://1",
            ),
        ] {
            // Each must be able to be the request that loads the toolset.
            mcp.toolsets().invalidate(&owner("acme"));
            let first = client_as(&mcp, token)
                .open(method, params)
                .await
                .next()
                .await
                .unwrap();
            let got = first.pointer(pointer).and_then(Value::as_str);
            assert_eq!(got, is_owner.then_some(expected), "{method}: {first}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_resumes_on_an_instance_that_never_loaded_its_toolset() {
    let steps = async |mut done: Checkpoint<u64>, Json(_): Json<Value>| {
        let start = done.last().copied().unwrap_or(0);
        for step in start + 1..=5 {
            wait(1.0).await;
            done.save(step).await?;
        }
        Ok::<_, Error>(format!("from {start}"))
    };
    let store = MemoryStore::new();
    let instance = |link| {
        let own = for_acme(move || router([Tool::new("steps", "", steps).resumable()]));
        let builder = builder().store(link).toolsets(own.with_tasks());
        client(
            &builder
                .build(router([Tool::task_status("status")]))
                .unwrap(),
        )
        .with_tasks()
    };
    let link = Connection::to(&store);
    let (a, b) = (instance(link.clone()), instance(Connection::to(&store)));
    let id = task_id(&a.call("steps", json!({})).await);
    wait(2.5).await;
    link.cut();
    wait(30.0).await;
    assert_eq!(
        get_task(&b, &id).await["result"]["content"][0]["text"],
        "from 2"
    );
    assert_eq!(
        b.call("status", json!({"task_id": id})).await.structured()["status"],
        "completed"
    );
}
