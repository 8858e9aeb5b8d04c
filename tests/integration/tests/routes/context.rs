//! What a route learns of the MCP request, and what it does not.

use std::net::SocketAddr;

use axum::extract::{ConnectInfo, OriginalUri, Path, Query, Request};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{Next, from_fn};
use axum::routing::get;
use axum::{Extension, Router};
use mcp_axum::layer::ClientAddress;
use mcp_axum::operation::{self, Operation};
use mcp_axum::route::{App, Route};
use mcp_axum::testing::TestClient;
use mcp_axum::{Cancellation, Envelope, Error, Mcp, McpRouter, Principal, Progress, Tool};
use mcp_axum_oauth::DevIssuer;
use serde_json::json;

use crate::support::*;

#[derive(Clone)]
struct User(String);

#[tokio::test]
async fn only_named_headers_and_the_trace_context_are_passed_on() {
    let client = client(App::new(mirror()).pass_header("X-Api-Key"), Route::get("/"));
    let client = client
        .header("x-api-key", "k")
        .header("cookie", "c")
        .token("t");
    let parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    let reply = client
        .request(
            "tools/call",
            json!({"name": "t", "_meta": {"traceparent": parent}}),
        )
        .await;
    let expected = json!({"accept": "application/json, */*;q=0.8", "host": "localhost", "traceparent": parent, "x-api-key": "[credential withheld]"});
    assert_eq!(reply.structured()["headers"], expected);
}

#[tokio::test]
async fn the_trace_context_of_the_headers_is_passed_on_unless_meta_has_one() {
    let client = client(mirror(), Route::get("/"))
        .header("traceparent", "of the header")
        .header("tracestate", "a=1");
    for (meta, expected) in [
        (json!({}), json!(["of the header", "a=1"])),
        (json!({"traceparent": "of meta"}), json!(["of meta", null])),
        (
            json!({"traceparent": "of meta", "tracestate": "b=2"}),
            json!(["of meta", "b=2"]),
        ),
    ] {
        let params = json!({"name": "t", "_meta": meta});
        let reply = client.request("tools/call", params).await;
        let headers = &reply.structured()["headers"];
        assert_eq!(
            json!([headers["traceparent"], headers["tracestate"]]),
            expected
        );
    }
}

#[tokio::test]
async fn a_route_gets_the_same_extensions_however_its_call_came() {
    let api = Router::new().fallback(async |request: Request| {
        let extensions = request.extensions();
        axum::Json(json!({
            "tenant": extensions.get().and_then(Principal::tenant),
            "tool": extensions.get().and_then(Envelope::name),
            "peer": extensions.get::<ConnectInfo<SocketAddr>>().map(|peer| peer.0),
            "address": extensions.get::<ClientAddress>().map(|address| address.0),
            "cancellation": extensions.get::<Cancellation>().is_some(),
            "user": extensions.get::<User>().is_some(),
        }))
    });
    let peer: SocketAddr = "127.0.0.1:9".parse().unwrap();
    let expected = json!({"tenant": "red", "tool": "t", "peer": peer, "address": "192.0.2.1", "cancellation": true, "user": false});
    let layer = operation::from_fn(|operation, next: operation::Next| next.run(operation));
    let plain = || tool(api.clone(), Route::get("/"));
    let passing = tool(
        App::new(api.clone()).pass_extension::<u8>(),
        Route::get("/"),
    );
    for tool in [plain(), plain().layer(layer), passing] {
        let mcp = Mcp::builder("tests", "1").trust_proxy("127.0.0.1");
        let client = TestClient::new(&mcp.build(McpRouter::new().tool(tool)).unwrap())
            .extension(member_of("red"))
            .header("x-forwarded-for", "192.0.2.1")
            .extension(ConnectInfo(peer))
            .extension(User(String::new()));
        // A large body takes the stacked layers, and a small one the fused service.
        for size in [0, 70_000] {
            let params = json!({"name": "t", "_meta": {"padding": " ".repeat(size)}});
            assert_eq!(
                client.request("tools/call", params).await.structured(),
                &expected
            );
        }
    }
}

#[tokio::test]
async fn the_apps_middleware_judges_the_caller_that_the_hook_names() {
    let only_root =
        from_fn(
            async |request: Request, next: Next| match request.extensions().get() {
                Some(User(name)) if name == "root" => Ok(next.run(request).await),
                _ => Err((StatusCode::FORBIDDEN, "administrators only")),
            },
        );
    let app = App::new(mirror().layer(only_root)).act_as(async |who, mut head| {
        let tenant = who
            .tenant()
            .filter(|tenant| *tenant != "gone")
            .ok_or(Error::not_found("account"))?;
        head.extensions.insert(User(tenant.to_owned()));
        Ok(head)
    });
    let client = client(app, Route::delete("/x"));
    let as_member = |tenant| client.clone().principal(member_of(tenant));
    assert_eq!(
        sent(&as_member("root"), json!({})).await["method"],
        "DELETE"
    );
    assert_eq!(
        as_member("guest").call("t", json!({})).await.tool_error(),
        "administrators only"
    );
    assert_eq!(
        as_member("gone").call("t", json!({})).await.tool_error(),
        "account not found"
    );
    assert_eq!(
        client.call("t", json!({})).await.tool_error(),
        "administrators only"
    );
}

#[tokio::test]
async fn the_endpoints_own_path_does_not_reach_the_route() {
    let handler =
        async |Path(id): Path<u32>,
               OriginalUri(uri): OriginalUri,
               user: Option<Extension<User>>| { format!("{id} {uri} {}", user.is_some()) };
    let plain = App::new(Router::new().route("/tickets/{id}", get(handler)));
    for (app, expected) in [
        (plain.clone(), "7 /tickets/7 false"),
        (plain.pass_extension::<User>(), "7 /tickets/7 true"),
    ] {
        let mcp = endpoint(tool(app, Route::get("/tickets/{id}").path::<u32>()));
        let whole = Router::new().nest("/{team}", mcp.router());
        let client = TestClient::new(&mcp)
            .through(whole)
            .path("/red/mcp")
            .extension(User(String::new()));
        assert_eq!(client.call("t", json!({"id": 7})).await.text(), expected);
    }
}

#[tokio::test]
async fn a_route_has_the_callers_extensions_as_the_tools_layers_left_them() {
    let api = Router::new().fallback(async |request: Request| {
        let extensions = request.extensions();
        let tenant = extensions.get().and_then(Principal::tenant);
        let tool = extensions.get().and_then(Envelope::name);
        format!("{tenant:?} {tool:?}")
    });
    let plain = || tool(api.clone(), Route::get("/"));
    let leaving = |who: Option<Principal>| {
        plain().layer(operation::from_fn(
            move |mut operation: Operation, next: operation::Next| {
                let extensions = operation.extensions_mut();
                assert!(extensions.remove::<Principal>().is_some());
                who.clone().map(|who| extensions.insert(who));
                next.run(operation)
            },
        ))
    };
    for (tool, expected) in [
        (plain(), r#"Some("red") Some("t")"#),
        (
            leaving(Some(member_of("blue"))),
            r#"Some("blue") Some("t")"#,
        ),
        (leaving(None), r#"None Some("t")"#),
    ] {
        let client = TestClient::new(&endpoint(tool)).principal(member_of("red"));
        assert_eq!(client.call("t", json!({})).await.text(), expected);
    }
}

#[tokio::test]
async fn a_route_runs_as_the_tokens_caller_whatever_outer_middleware_says() {
    let api = Router::new().fallback(async |who: Principal| who.subject().to_owned());
    let issuer = DevIssuer::new("http://localhost/mcp").unwrap();
    for app in [
        App::new(api.clone()),
        App::new(api).pass_extension::<Principal>(),
    ] {
        let mcp = Mcp::builder("tests", "1").auth(issuer.oauth());
        let mcp = mcp.build(McpRouter::new().tool(tool(app, Route::get("/"))));
        let client = TestClient::new(&mcp.unwrap())
            .extension(member_of("red"))
            .token(&issuer.token("holder").sign());
        // The second time, the token is cached and the request takes the fused service.
        for _ in 0..2 {
            assert_eq!(client.call("t", json!({})).await.text(), "holder");
        }
    }
}

#[tokio::test]
async fn a_token_that_is_passed_on_shows_in_no_log_and_no_reply() {
    let api = Router::new().fallback(async |headers: HeaderMap| {
        assert_eq!(headers["authorization"], "Bearer secret");
        format!("{headers:?}")
    });
    let client = client(App::new(api).pass_header("Authorization"), Route::get("/"));
    let reply = client.token("secret").call("t", json!({})).await;

    assert!(reply.text().contains("authorization") && !reply.text().contains("secret"));
    let mut names: Vec<_> = reply.headers().keys().map(|name| name.as_str()).collect();
    names.sort_unstable();
    assert_eq!(names, ["content-length", "content-type"]);
}

#[tokio::test]
async fn a_disconnect_cancels_the_route() {
    let (tokens, mut received) = tokio::sync::mpsc::unbounded_channel();
    let api = Router::new().fallback(
        async move |progress: Progress, cancellation: Cancellation| {
            tokens.send(cancellation).unwrap();
            progress.report(1.0, None).await;
            std::future::pending::<()>().await
        },
    );
    let mut stream = client(api, Route::get("/"))
        .open("tools/call", json!({"name": "t"}))
        .await;
    assert_eq!(
        stream.next().await.unwrap()["method"],
        "notifications/progress"
    );
    let cancellation = received.recv().await.unwrap();
    assert!(!cancellation.is_cancelled());
    drop(stream);
    assert!(cancellation.is_cancelled());
}

#[tokio::test]
async fn a_handler_written_for_a_route_is_pointed_to_routes() {
    #[derive(serde::Deserialize)]
    struct Search {
        text: String,
    }

    let by_path = || Tool::new("t", "", async |Path(id): Path<String>| id);
    let by_query = || Tool::new("t", "", async |Query(search): Query<Search>| search.text);
    for tool in [by_path(), by_query()] {
        let built = Mcp::builder("tests", "1").build(McpRouter::new().tool(tool));
        let error = built.unwrap_err().to_string();
        assert!(error.contains("`Tool::route`") && error.contains("reads_endpoint_url"));
    }
    for tool in [by_path(), by_query()] {
        let client = TestClient::new(&endpoint(tool.reads_endpoint_url()));
        let reply = client.call("t", json!({})).await;
        assert!(
            reply.error()["message"]
                .to_string()
                .contains("`Tool::route`")
        );
    }
    let client = TestClient::new(&endpoint(by_query().reads_endpoint_url())).path("/mcp?text=a");
    assert_eq!(client.call("t", json!({})).await.text(), "a");
}

#[tokio::test]
async fn the_route_is_told_the_address_that_the_endpoint_believes() {
    let mcp = Mcp::builder("tests", "1").trust_proxy("127.0.0.1");
    let mcp = mcp.build(McpRouter::new().tool(tool(mirror(), Route::get("/"))));
    let client = TestClient::new(&mcp.unwrap()).header("x-forwarded-for", "10.0.0.1, 192.0.2.1");
    for (peer, expected) in [
        ("127.0.0.1:9", "192.0.2.1"),
        ("[2001:db8::1]:9", "2001:db8::1"),
    ] {
        let peer = ConnectInfo(peer.parse::<SocketAddr>().unwrap());
        let seen = sent(&client.clone().extension(peer), json!({})).await;
        assert_eq!(seen["headers"]["x-forwarded-for"], expected);
    }
}

#[tokio::test]
async fn the_apps_refusal_of_a_signed_in_caller_is_no_challenge() {
    let issuer = DevIssuer::new("http://localhost/mcp").unwrap();
    let stricter = r#"Bearer error="insufficient_scope", scope="staff""#;
    let elsewhere = DevIssuer::new("http://localhost/api").unwrap();
    let api = Router::new()
        .route(
            "/bearer",
            get("").layer(mcp_axum::layer::BearerLayer::new(elsewhere.oauth())),
        )
        .route("/own", get((StatusCode::UNAUTHORIZED, "Log in.")))
        .route(
            "/scope",
            get((StatusCode::FORBIDDEN, [("www-authenticate", stricter)])),
        )
        .route(
            "/step_up",
            get(async |who: Principal| who.require_scope("more")),
        );
    let mcp = Mcp::builder("tests", "1").auth(issuer.oauth()).anonymous();
    let tools = ["bearer", "own", "scope", "step_up"].map(|name| {
        tool(api.clone(), Route::get(format!("/{name}")))
            .name(name)
            .public()
    });
    let tools = tools.into_iter().fold(McpRouter::new(), McpRouter::tool);
    let stranger = TestClient::new(&mcp.build(tools).unwrap());
    let member = stranger.clone().token(&issuer.token("ada").sign());
    for (client, path, status) in [
        (&member, "own", 200),
        (&member, "bearer", 200),
        (&member, "scope", 200),
        (&member, "step_up", 403),
        (&stranger, "own", 401),
    ] {
        let reply = client.call(path, json!({})).await;
        assert_eq!(reply.status(), status, "{path}");
        assert!(status != 200 || reply.tool_error().contains("The app refused"));
    }
}
