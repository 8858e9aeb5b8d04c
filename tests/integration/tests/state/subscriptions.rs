use axum::Json;
use axum::extract::Path;
use axum::http::StatusCode;
use mcp_axum::store::MemoryStore;
use mcp_axum::testing::{TestClient, TestStream};
use mcp_axum::{Error, Mcp, McpRouter, Notifier, Principal, Prompt, Resource, Tool};
use serde_json::{Value, json};
use tower::ServiceExt;

use crate::support::{Connection, OWNER, builder, client, client_as, drain, wait};

const ID: &str = "io.modelcontextprotocol/subscriptionId";

async fn owned(who: Principal, Path(tenant): Path<String>) -> Result<&'static str, Error> {
    if who.tenant() == Some(&tenant) {
        Ok("yours")
    } else {
        Err(Error::not_found("account"))
    }
}

fn instance(store: Connection) -> Mcp {
    let touch = async |notifier: Notifier, Json(arguments): Json<Value>| {
        notifier.resource_updated(arguments["uri"].as_str().unwrap())
    };
    let router = McpRouter::new()
        .tool(Tool::new("touch", "", touch))
        .resource(Resource::new("note://{id}", "note", async || "note"))
        .resource(Resource::new("account://{tenant}", "account", owned))
        .resource(Resource::new("test://scoped", "scoped", async || "").scope("admin"))
        .resource(Resource::new("test://hidden", "hidden", async || "").visible_if(|_| false));
    builder()
        .store(store)
        .build(router.any_signed_in_caller())
        .unwrap()
}

fn endpoint() -> Mcp {
    instance(Connection::to(&MemoryStore::new()))
}

/// The stream, and what its acknowledgement grants.
async fn listen(client: &TestClient, filter: Value) -> (TestStream, Value) {
    let mut stream = client
        .open("subscriptions/listen", json!({"notifications": filter}))
        .await;
    let first = stream.next().await.unwrap();
    assert_eq!(
        (&first["method"], &first["params"]["_meta"][ID]),
        (
            &json!("notifications/subscriptions/acknowledged"),
            &json!(1)
        )
    );
    (stream, first["params"]["notifications"].clone())
}

async fn listen_to(client: &TestClient, uris: &[&str]) -> TestStream {
    listen(client, json!({"resourceSubscriptions": uris}))
        .await
        .0
}

async fn updates(stream: &mut TestStream) -> Vec<String> {
    drain(stream)
        .await
        .iter()
        .map(|message| message["params"]["uri"].as_str().unwrap().to_owned())
        .collect()
}

#[tokio::test(start_paused = true)]
async fn only_what_the_caller_can_read_is_granted_and_delivered() {
    let mcp = endpoint();
    let uris = [
        "account://acme",
        "account://globex",
        "test://scoped",
        "test://hidden",
        "test://absent",
        "account://acme",
    ];
    let (mut stream, granted) = listen(
        &client(&mcp),
        json!({"resourceSubscriptions": uris, "toolsListChanged": false, "unknown": 1}),
    )
    .await;
    assert_eq!(
        granted,
        json!({"resourceSubscriptions": ["account://acme"]})
    );
    uris.iter().for_each(|uri| {
        mcp.notifier()
            .for_all_tenants()
            .resource_updated(uri)
            .unwrap()
    });
    let update = json!({"jsonrpc": "2.0", "method": "notifications/resources/updated", "params": {"uri": "account://acme", "_meta": {ID: 1}}});
    assert_eq!(drain(&mut stream).await, [update]);
}

#[tokio::test(start_paused = true)]
async fn an_update_reaches_its_own_tenant_once_on_every_instance() {
    let store = MemoryStore::new();
    let (one, other) = (
        instance(Connection::to(&store)),
        instance(Connection::to(&store)),
    );
    let mut streams = Vec::new();
    for (mcp, token) in [
        (&one, "u2/acme"),
        (&other, "u2/acme"),
        (&one, "u1/globex"),
        (&other, "u1/globex"),
    ] {
        streams.push(listen_to(&client_as(mcp, token), &["note://1", "note://2"]).await);
    }
    let mut counts = async || {
        futures_util::future::join_all(
            streams
                .iter_mut()
                .map(async |stream| updates(stream).await.len()),
        )
        .await
    };
    client(&one)
        .call("touch", json!({"uri": "note://1"}))
        .await
        .text();
    assert_eq!(counts().await, [1, 1, 0, 0]);
    other
        .notifier()
        .for_tenant("globex")
        .resource_updated("note://1")
        .unwrap();
    assert_eq!(counts().await, [0, 0, 1, 1]);
    let error = one.notifier().resource_updated("note://1").unwrap_err();
    assert!(format!("{error:?}").contains("no audience"));
    assert_eq!(counts().await, [0, 0, 0, 0]);
    one.notifier()
        .for_all_tenants()
        .resource_updated("note://2")
        .unwrap();
    assert_eq!(counts().await, [1, 1, 1, 1]);
}

#[tokio::test(start_paused = true)]
async fn updates_coalesce_for_a_reader_that_is_behind() {
    let mcp = endpoint();
    let mut stream = listen_to(&client(&mcp), &["note://0", "note://1", "note://2"]).await;
    let notifier = mcp.notifier().for_tenant("acme");
    (0..20_000).for_each(|n| {
        notifier
            .resource_updated(&format!("note://{}", n % 2))
            .unwrap()
    });
    assert_eq!(updates(&mut stream).await, ["note://0", "note://1"]);
}

#[tokio::test(start_paused = true)]
async fn a_gap_in_the_bus_makes_every_subscriber_refresh() {
    let store = MemoryStore::new();
    let connection = Connection::to(&store);
    let (publisher, mcp) = (
        instance(Connection::to(&store)),
        instance(connection.clone()),
    );
    let mut before = listen_to(&client(&mcp), &["note://1", "note://2"]).await;
    connection.cut();
    let mut during = listen_to(&client(&mcp), &["note://1"]).await;
    publisher
        .notifier()
        .for_tenant("acme")
        .resource_updated("note://1")
        .unwrap();
    assert!(updates(&mut before).await.is_empty());
    connection.restore();
    assert_eq!(updates(&mut before).await, ["note://1", "note://2"]);
    assert_eq!(updates(&mut during).await, ["note://1"]);
}

#[tokio::test(start_paused = true)]
async fn updates_wait_for_a_bus_that_is_down_and_overflow_into_a_refresh() {
    for (others, expected) in [
        (200, &["note://1"][..]),
        (10_001, &["note://1", "note://2"]),
    ] {
        let store = MemoryStore::new();
        let connection = Connection::to(&store);
        let notifier = instance(connection.clone()).notifier().for_tenant("acme");
        let mut stream = listen_to(
            &client(&instance(Connection::to(&store))),
            &["note://1", "note://2"],
        )
        .await;
        connection.cut();
        notifier.resource_updated("note://1").unwrap();
        (0..others).for_each(|n| notifier.resource_updated(&format!("other://{n}")).unwrap());
        wait(60.0).await;
        connection.restore();
        assert_eq!(updates(&mut stream).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn list_changes_go_to_those_who_asked() {
    let mcp = endpoint();
    let (mut stream, _) = listen(
        &client(&mcp),
        json!({"toolsListChanged": true, "resourcesListChanged": true}),
    )
    .await;
    mcp.catalogue()
        .add(
            McpRouter::new()
                .tool(Tool::new("new", "", async || "").read_only())
                .prompt(Prompt::new("new", "", async || "")),
        )
        .unwrap();
    assert!(mcp.catalogue().remove_resource("note://{id}"));
    let methods: Vec<_> = drain(&mut stream)
        .await
        .iter()
        .map(|message| message["method"].clone())
        .collect();
    assert_eq!(
        methods,
        [
            "notifications/tools/list_changed",
            "notifications/resources/list_changed"
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_sends_what_is_pending_and_then_the_result() {
    let mcp = endpoint();
    let stream = listen_to(&client(&mcp), &["note://1"]).await;
    mcp.notifier()
        .for_tenant("acme")
        .resource_updated("note://1")
        .unwrap();
    let ((), reply) = tokio::join!(mcp.shutdown(), stream.finish());
    assert_eq!(reply.notifications()[0]["params"]["uri"], "note://1");
    assert_eq!(
        (&reply.result()["resultType"], &reply.result()["_meta"][ID]),
        (&json!("complete"), &json!(1))
    );
}

#[tokio::test]
async fn a_bad_filter_is_refused_by_its_cause() {
    let client = client(&endpoint());
    let too_many: Vec<_> = (0..1025).map(|n| format!("note://{n}")).collect();
    for (params, cause) in [
        (json!({}), "notifications"),
        (
            json!({"notifications": {"resourceSubscriptions": "note://1"}}),
            "resourceSubscriptions",
        ),
        (
            json!({"notifications": {"resourceSubscriptions": too_many}}),
            "subscription_uris",
        ),
    ] {
        let reply = client.request("subscriptions/listen", params).await;
        assert_eq!(reply.status(), StatusCode::BAD_REQUEST);
        assert!(
            reply.error()["message"].as_str().unwrap().contains(cause),
            "{reply:?}"
        );
    }
    assert_eq!(
        listen(&client, json!({"resourceSubscriptions": too_many[1..]}))
            .await
            .1["resourceSubscriptions"],
        json!(too_many[1..])
    );
}

#[tokio::test]
async fn an_id_too_long_to_repeat_in_every_event_is_refused() {
    for (length, status) in [(1022, 200), (1023, 400)] {
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let body = json!({
            "jsonrpc": "2.0",
            "id": "x".repeat(length),
            "method": "subscriptions/listen",
            "params": {"notifications": {"toolsListChanged": true}, "_meta": meta},
        });
        let request = axum::http::Request::post("http://localhost/mcp")
            .header("authorization", format!("Bearer {OWNER}"))
            .header("content-type", "application/json")
            .header("mcp-protocol-version", "2026-07-28")
            .header("mcp-method", "subscriptions/listen")
            .body(body.to_string());
        let reply = endpoint().router::<()>().oneshot(request.unwrap()).await;
        assert_eq!(reply.unwrap().status(), status);
    }
}

#[tokio::test(start_paused = true)]
async fn a_tenant_is_one_issuers_and_callers_with_none_hear_only_their_own_updates() {
    let store = MemoryStore::new();
    let [one, other] = [(); 2].map(|()| instance(Connection::to(&store)));
    let callers = [
        Principal::builder("tests", "u1").tenant("acme"),
        Principal::builder("tests", "u2").tenant("acme"),
        Principal::builder("partner", "u1").tenant("acme"),
        Principal::builder("tests", "carol"),
        Principal::builder("tests", "dave"),
    ]
    .map(|who| who.build());
    let mut streams = Vec::new();
    for who in &callers {
        let client = TestClient::new(&other).principal(who.clone());
        streams.push(listen_to(&client, &["note://1"]).await);
    }
    for (caller, expected) in [
        (0, [1, 1, 0, 0, 0]),
        (2, [0, 0, 1, 0, 0]),
        (3, [0, 0, 0, 1, 0]),
    ] {
        let client = TestClient::new(&one).principal(callers[caller].clone());
        client
            .call("touch", json!({"uri": "note://1"}))
            .await
            .text();
        for (stream, count) in streams.iter_mut().zip(expected) {
            assert_eq!(updates(stream).await.len(), count, "from {caller}");
        }
    }

    let ambiguous = other
        .notifier()
        .for_tenant("acme")
        .resource_updated("note://1");
    assert!(format!("{ambiguous:?}").contains("for_tenant_of"));
    let notifier = one.notifier();
    for notifier in [
        notifier.for_tenant_of("partner", "acme"),
        notifier.about(&callers[4]),
    ] {
        notifier.resource_updated("note://1").unwrap();
    }
    for (stream, count) in streams.iter_mut().zip([0, 0, 1, 0, 1]) {
        assert_eq!(updates(stream).await.len(), count);
    }
}
