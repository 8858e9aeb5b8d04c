use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Path, State};
use axum::http::{HeaderMap, Request, StatusCode};
use axum::routing::any;
use mcp_axum::McpRouter;
use tower::ServiceExt;

use crate::support::{Counter, OWNER, STRANGERS, in_memory, wait};

async fn answer(
    State(runs): State<Counter>,
    Path(status): Path<u16>,
) -> impl axum::response::IntoResponse {
    let count = runs.add();
    wait(10.0).await;
    (
        StatusCode::from_u16(status).unwrap(),
        [("location", "/orders/1"), ("set-cookie", "a=b")],
        format!("run {count}"),
    )
}

fn app(runs: &Counter) -> Router {
    let mcp = in_memory().build(McpRouter::new()).unwrap();
    Router::new()
        .route(
            "/optional/{status}",
            any(answer).layer(mcp.idempotency_layer()),
        )
        .route(
            "/required/{status}",
            any(answer).layer(mcp.idempotency_layer().required()),
        )
        .route_layer(mcp.bearer_layer())
        .route(
            "/unprotected/{status}",
            any(answer).layer(mcp.idempotency_layer()),
        )
        .with_state(runs.clone())
}

pub(crate) async fn post(
    app: &Router,
    token: &str,
    uri: &str,
    key: Option<&str>,
    body: &str,
) -> (u16, String, HeaderMap) {
    let request = Request::post(uri)
        .header("authorization", format!("Bearer {token}"))
        .header("content-type", "application/json");
    let request = key.into_iter().fold(request, |request, key| {
        request.header("idempotency-key", key)
    });
    let (head, body) = app
        .clone()
        .oneshot(request.body(Body::from(body.to_owned())).unwrap())
        .await
        .unwrap()
        .into_parts();
    (
        head.status.as_u16(),
        String::from_utf8(to_bytes(body, usize::MAX).await.unwrap().into()).unwrap(),
        head.headers,
    )
}

#[tokio::test(start_paused = true)]
async fn the_same_key_replays_the_reply() {
    let runs = Counter::default();
    let app = app(&runs);
    let (_, _, first) = post(&app, OWNER, "/optional/201", Some("k"), r#"{"a":1,"b":2}"#).await;
    assert!(first.contains_key("set-cookie") && !first.contains_key("idempotent-replayed"));

    let (status, text, headers) = post(
        &app,
        OWNER,
        "/optional/201",
        Some("\"k\""),
        r#"{ "b": 2, "a": 1 }"#,
    )
    .await;
    assert_eq!((status, &*text), (201, "run 1"));
    assert_eq!(
        (&headers["idempotent-replayed"], &headers["location"]),
        (&"true".parse().unwrap(), &first["location"])
    );
    assert!(!headers.contains_key("set-cookie"));

    assert_eq!(
        post(&app, OWNER, "/optional/201", Some("k"), r#"{"a":2,"b":2}"#)
            .await
            .0,
        422
    );
    assert_eq!(
        post(
            &app,
            OWNER,
            "/optional/201?all=1",
            Some("k"),
            r#"{"a":1,"b":2}"#
        )
        .await
        .0,
        422
    );
    assert_eq!(runs.get(), 1);
    for stranger in STRANGERS {
        assert_ne!(
            post(
                &app,
                stranger,
                "/optional/201",
                Some("k"),
                r#"{"a":1,"b":2}"#
            )
            .await
            .1,
            "run 1"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_started_request_finishes_after_its_client_has_left() {
    let runs = Counter::default();
    let app = app(&runs);
    let request = async || post(&app, OWNER, "/optional/200", Some("k"), "text").await;
    assert!(
        tokio::time::timeout(Duration::from_secs(1), request())
            .await
            .is_err()
    );
    let (status, _, headers) = request().await;
    assert_eq!((status, headers.contains_key("retry-after")), (409, true));
    wait(10.0).await;
    assert_eq!((request().await.1, runs.get()), ("run 1".to_owned(), 1));
}

#[tokio::test(start_paused = true)]
async fn the_status_decides_what_a_retry_gets() {
    for (first, retried, runs_in_all) in
        [(404, 404, 1), (400, 400, 2), (429, 429, 2), (500, 409, 1)]
    {
        let (runs, uri) = (Counter::default(), format!("/optional/{first}"));
        let app = app(&runs);
        assert_eq!(post(&app, OWNER, &uri, Some("k"), "").await.0, first);
        assert_eq!(
            (post(&app, OWNER, &uri, Some("k"), "").await.0, runs.get()),
            (retried, runs_in_all)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn requests_with_no_usable_key_or_no_principal() {
    let runs = Counter::default();
    let app = app(&runs);
    assert_eq!(post(&app, OWNER, "/required/200", None, "").await.0, 400);
    assert_eq!(
        post(&app, OWNER, "/optional/200", Some(&"k".repeat(256)), "")
            .await
            .0,
        400
    );
    assert_eq!(
        post(&app, OWNER, "/unprotected/200", Some("k"), "").await.0,
        401
    );
    assert_eq!(
        post(
            &app,
            OWNER,
            "/optional/200",
            Some("k"),
            &" ".repeat(5 << 20)
        )
        .await
        .0,
        413
    );
    assert_eq!(runs.get(), 0);
    assert_eq!(
        post(&app, OWNER, "/optional/200", None, "").await.1,
        "run 1"
    );
    assert_eq!(
        post(&app, OWNER, "/optional/200", None, "").await.1,
        "run 2"
    );
}
