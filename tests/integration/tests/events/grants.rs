//! What is open under a sign-in grant ends with that grant, on any instance and in any revision.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::response::Response;
use futures_util::future::join_all;
use http::Request;
use http_body_util::BodyExt;

use mcp_axum::store::MemoryStore;
use mcp_axum::{Mcp, McpRouter, Progress, Tool};
use mcp_axum_legacy::Legacy;
use mcp_axum_signin::{Client, SignIn, User};
use tokio::time::{Instant, timeout, timeout_at};
use tower::ServiceExt;

use crate::receiver::Receiver;
use crate::support::*;

const ORIGIN: &str = "http://localhost";
/// The example of RFC 7636, appendix B.
const VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
const CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";
const PROMISED: Duration = Duration::from_secs(5);

struct Instance {
    sign_in: SignIn,
    mcp: Mcp,
    app: Router,
}

async fn text(response: Response) -> String {
    let body = response.into_body().collect().await.unwrap().to_bytes();
    String::from_utf8(body.into()).unwrap()
}

fn between<'a>(text: &'a str, start: &str, end: char) -> &'a str {
    let (_, rest) = text.split_once(start).expect(text);
    rest.split(end).next().unwrap()
}

impl Instance {
    async fn start(store: &MemoryStore) -> Self {
        let sign_in = SignIn::builder(ORIGIN)
            .user(async || User::new("alice").with_tenant("acme"))
            .login_page("/login")
            .on_refresh(async |user| user)
            .client(Client::new("one", "One", ["http://localhost/back"]))
            .client(Client::new("two", "Two", ["http://localhost/back"]))
            .store(store.clone());
        let sign_in = sign_in.build().await.unwrap();
        let endless = async |progress: Progress| {
            progress.report(1.0, None).await;
            std::future::pending::<()>().await;
        };
        let mcp = Mcp::builder("app", "1.0.0")
            .auth(sign_in.verifier())
            .store(store.clone())
            .sealing_key([7; 32])
            .legacy(Legacy::v2025().http_sse())
            .events(events(notes()))
            .build(McpRouter::new().tool(Tool::new("endless", "", endless).read_only()))
            .unwrap();
        let app = sign_in.router().merge(mcp.router());
        Self { sign_in, mcp, app }
    }

    async fn send(&self, uri: &str, headers: &[(&str, &str)], body: Option<String>) -> Response {
        let method = if body.is_some() { "POST" } else { "GET" };
        let mut request = Request::builder().method(method).uri(uri);
        let usual = [
            ("host", "localhost"),
            ("accept", "application/json, text/event-stream"),
            ("content-type", "application/json"),
        ];
        for (name, value) in usual.iter().chain(headers) {
            request = request.header(*name, *value);
        }
        let request = request.body(Body::from(body.unwrap_or_default())).unwrap();
        let response = self.app.clone().oneshot(request).await.unwrap();
        assert!(response.status().as_u16() < 400, "{}", text(response).await);
        response
    }

    /// The access token of a new grant.
    async fn connect(&self, client: &str) -> String {
        static REQUESTS: AtomicUsize = AtomicUsize::new(0);
        let state = REQUESTS.fetch_add(1, Relaxed);
        let uri = format!(
            "/oauth/authorize?response_type=code&client_id={client}&state={state}&code_challenge={CHALLENGE}&code_challenge_method=S256"
        );
        let page = text(self.send(&uri, &[], None).await).await;
        let form = format!("decision=allow&ticket={}", between(&page, "value=\"", '"'));
        let back = self.send("/oauth/consent", &[], Some(form)).await;
        let code = between(back.headers()["location"].to_str().unwrap(), "code=", '&');
        let form = format!(
            "grant_type=authorization_code&client_id={client}&code={code}&code_verifier={VERIFIER}"
        );
        let tokens = text(self.send("/oauth/token", &[], Some(form)).await).await;
        between(&tokens, "\"access_token\":\"", '"').to_owned()
    }

    async fn disconnect(&self, client: &str) {
        let alice = User::new("alice").with_tenant("acme");
        let apps = self.sign_in.connected_apps(&alice).await.unwrap();
        let app = apps.iter().find(|app| app.client_id == client).unwrap();
        assert!(self.sign_in.disconnect(&alice, &app.id).await.unwrap());
    }

    /// One open stream of each kind.
    async fn streams(&self, token: &str) -> Vec<(&'static str, Response)> {
        let bearer = format!("Bearer {token}");
        let auth = ("authorization", &*bearer);
        let message = |id: u32, method: &str, params: &Value| {
            let message = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
            Some(message.to_string())
        };
        let call = json!({"name": "endless", "_meta": {"progressToken": 1}});
        let mut streams = Vec::new();
        for (method, mut params) in [
            ("tools/call", call.clone()),
            ("events/stream", named(json!({}))),
            (
                "subscriptions/listen",
                json!({"notifications": {"toolsListChanged": true}}),
            ),
        ] {
            params["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!("2026-07-28");
            params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
            let mut headers = vec![
                auth,
                ("mcp-protocol-version", "2026-07-28"),
                ("mcp-method", method),
            ];
            headers.extend(params["name"].as_str().map(|name| ("mcp-name", name)));
            let body = message(1, method, &params);
            streams.push((method, self.send("/mcp", &headers, body).await));
        }

        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
        let hello = message(1, "initialize", &hello);
        let welcome = self.send("/mcp", &[auth], hello).await;
        let session = welcome.headers()["mcp-session-id"].to_str().unwrap();
        let headers = [auth, ("mcp-session-id", session)];
        streams.push(("2025 GET", self.send("/mcp", &headers, None).await));
        let call = |id| self.send("/mcp", &headers, message(id, "tools/call", &call));
        streams.push(("2025 call", call(2).await));
        let first = call(3).await.into_body().frame().await.unwrap().unwrap();
        let first = String::from_utf8(first.into_data().unwrap().into()).unwrap();
        let last_seen = ("last-event-id", between(&first, "id: ", '\n'));
        let resumed = self
            .send("/mcp", &[auth, headers[1], last_seen], None)
            .await;
        streams.push(("2025 resumed", resumed));
        streams.push(("2024 SSE", self.send("/sse", &[auth], None).await));
        streams
    }
}

/// The names of the streams that have not ended by `deadline`.
async fn still_open(streams: Vec<(&str, Response)>, deadline: Instant) -> Vec<&str> {
    let outlasts = async |(name, stream)| {
        let ended = timeout_at(deadline, text(stream)).await;
        ended.is_err().then_some(name)
    };
    let open = join_all(streams.into_iter().map(outlasts)).await;
    open.into_iter().flatten().collect()
}

#[tokio::test(start_paused = true)]
async fn a_disconnect_ends_every_stream_of_that_grant_and_none_of_another() {
    let store = MemoryStore::new();
    let (a, b) = (Instance::start(&store).await, Instance::start(&store).await);
    let ended = b.streams(&a.connect("one").await).await;
    let kept = b.streams(&a.connect("two").await).await;
    let all = Vec::from_iter(kept.iter().map(|(name, _)| *name));
    tokio::time::sleep(Duration::from_millis(100)).await;

    a.disconnect("one").await;
    let deadline = Instant::now() + PROMISED;
    let open = tokio::join!(
        still_open(ended, deadline),
        still_open(kept, deadline + 2 * PROMISED)
    );
    assert_eq!(open, (vec![], all));
}

#[tokio::test]
async fn a_webhook_ends_with_the_grant_that_last_asked_for_it() {
    let store = MemoryStore::new();
    let (a, b) = (Instance::start(&store).await, Instance::start(&store).await);
    let one = client(&b.mcp, &a.connect("one").await);
    let two = client(&b.mcp, &a.connect("two").await);
    let (given, taken) = (Receiver::start().await, Receiver::start().await);
    given.subscribe(&one, json!({})).await;
    taken.subscribe(&two, json!({})).await;
    emit(&b.mcp, [1]).await;
    tokio::join!(given.accepted(1), taken.accepted(1));
    given.subscribe(&two, json!({})).await;
    taken.subscribe(&one, json!({})).await;

    a.disconnect("one").await;
    let told = timeout(PROMISED, taken.wait("terminated", 1)).await;
    assert_eq!(told.unwrap()[0].body["error"]["code"], FORBIDDEN);
    emit(&b.mcp, [2]).await;
    assert_eq!(given.accepted(2).await, [1, 2]);
    assert_eq!(taken.accepted(1).await, [1]);
}
