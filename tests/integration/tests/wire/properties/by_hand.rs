//! The builder's router answers as the public layers do when they are stacked by hand.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use axum::Router;
use axum::routing::any_service;
use http::HeaderMap;
use mcp_axum::auth::{ProtectedResource, Verifier, VerifyError};
use mcp_axum::layer::{BodyLimitLayer, CancelLayer, OriginLayer, VersionLayer};
use mcp_axum::{Envelope, Limits, Principal, Tool};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;
use tower::ServiceBuilder;

use super::checks::send;
use super::dispatch::{Change, apply, change};
use super::{Reach, for_all};
use crate::support::{Ask, OneToken, TOKEN, builder, call, rpc, tools};

const FRIEND: &str = "https://app.example";

/// Counts the tokens that it was asked to wait for.
#[derive(Default)]
struct Tokens(AtomicUsize, AtomicUsize);

impl Verifier for Tokens {
    async fn verify(&self, token: &str) -> Result<Principal, VerifyError> {
        self.0.fetch_add(1, Relaxed);
        Self::find(token).ok_or_else(|| VerifyError::invalid("unknown token"))
    }

    /// It knows two tokens in three.
    fn cached(&self, token: &str) -> Option<Principal> {
        Self::find(token).filter(|_| !self.1.fetch_add(1, Relaxed).is_multiple_of(3))
    }

    fn protected_resource(&self) -> Option<ProtectedResource> {
        OneToken("http://localhost:3000/mcp").protected_resource()
    }
}

impl Tokens {
    fn find(token: &str) -> Option<Principal> {
        let ada = Principal::builder("tests", "ada");
        match token {
            TOKEN => Some(ada.build()),
            "writer" => Some(ada.scopes(["write"]).build()),
            "expired" => Some(ada.expires_at(SystemTime::UNIX_EPOCH).build()),
            _ => None,
        }
    }
}

fn limits() -> Limits {
    Limits::default().without_quotas().body_size(2048)
}

/// The builder's stack, and one made by hand.
fn forms(tokens: Arc<Tokens>) -> (Router, Router) {
    async fn request(headers: HeaderMap, envelope: axum::Extension<Envelope>) -> String {
        format!("{headers:?} {:?}", envelope.name())
    }
    async fn later() -> &'static str {
        tokio::time::sleep(Duration::from_millis(1)).await;
        "later"
    }
    let router = tools()
        .tool(Tool::new("request", "Show the request.", request))
        .tool(Tool::new("later", "Wait.", later))
        .tool(Tool::new("write", "Need a scope.", async || "written").scope("write"));
    let builder = builder().auth(tokens).allow_origin(FRIEND).limits(limits());
    let mcp = builder.build(router.any_signed_in_caller()).unwrap();
    let stacked = ServiceBuilder::new()
        .layer(OriginLayer::new().allow_origin(FRIEND).unwrap())
        .layer(mcp.bearer_layer())
        .layer(BodyLimitLayer::new(&limits()))
        .layer(VersionLayer::v2026_07_28(&limits()))
        .layer(CancelLayer::new())
        .service(mcp.service());
    (
        mcp.router(),
        Router::new().route("/mcp", any_service(stacked)),
    )
}

const HEADERS: [(&str, &str); 18] = [
    ("authorization", "Bearer writer"),
    ("authorization", "bearer  writer"),
    ("authorization", "Bearer expired"),
    ("authorization", "Bearer unknown"),
    ("authorization", "Basic YTpi"),
    ("host", "127.0.0.1"),
    ("host", "rebound.example"),
    ("origin", "http://localhost:3000"),
    ("origin", FRIEND),
    ("origin", "https://stranger.example"),
    ("accept", "application/json"),
    ("accept", "text/event-stream"),
    ("accept", "text/html"),
    ("content-type", "Application/JSON; charset=utf-8"),
    ("content-type", "text/plain"),
    ("content-encoding", "gzip"),
    ("content-length", "99999"),
    ("x-forwarded-host", "rebound.example"),
];

fn request() -> impl Strategy<Value = Ask> {
    let tools = ["echo", "whoami", "request", "later", "write", "absent"];
    let mut asks = Vec::from(tools.map(|tool| call(tool, json!({}))));
    asks.extend([
        call("echo", json!({"text": "é\n\u{2028}"})),
        call("echo", json!({"text": "long".repeat(512)})),
        call("echo", json!({"text": []})),
        call("routed", json!({"region": "eu"})).header("mcp-param-region", "eu"),
        call("count", json!({})).progress(1),
        call("echo", json!({})).replace(r#""id":7,"#, ""),
        rpc("tools/list", json!({})),
        rpc("server/discover", json!({})),
        Ask::new(http::Method::GET, "/mcp"),
    ]);
    let change = prop_oneof![
        3 => change(),
        3 => (select(&HEADERS[..]), any::<bool>()).prop_map(|((name, value), add)| Change::Header(name, value, add)),
        1 => select(&HEADERS[..]).prop_map(|(name, _)| Change::NoHeader(name)),
    ];
    (select(asks), vec(change, 0..3))
        .prop_map(|(ask, changes)| changes.iter().fold(ask.token(TOKEN), apply))
}

#[test]
fn the_builders_router_answers_as_the_layers_do_by_hand() {
    let tokens = Arc::<Tokens>::default();
    let (built, stacked) = forms(tokens.clone());
    let (served, passed_on) = (Reach::default(), Reach::default());
    for_all(vec(request(), 16), async |requests| {
        for ask in requests {
            let waits = tokens.0.load(Relaxed);
            let one = send(&built, &ask).await;
            passed_on.note(tokens.0.load(Relaxed) > waits);
            served.note(one.status == 200);
            let other = send(&stacked, &ask).await;
            assert_eq!(
                (one.status, one.headers, one.body),
                (other.status, other.headers, other.body),
                "{ask:?}"
            );
        }
    });
    served.assert_both_ways();
    passed_on.assert_both_ways();
}
