//! No request makes policy see one operation while another is dispatched.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::Request;
use axum::{Json, Router};
use mcp_axum::layer::VersionLayer;
use mcp_axum::operation::{Next, Operation, from_fn};
use mcp_axum::{Envelope, Limits, McpBuilder, McpRouter, Prompt, Tool};
use mcp_axum_protocol::{code, header};
use serde_json::{Value, json};
use tower::ServiceBuilder;

use super::json::meaning;
use super::open;
use crate::support::{Ask, Http, Reply, builder};

/// The method, name and mirrored argument, as each party saw them.
#[derive(Clone, Default)]
pub(super) struct Seen(Arc<Mutex<Vec<(&'static str, Value)>>>);

impl Seen {
    fn add(&self, party: &'static str, view: Value) {
        self.0.lock().unwrap().push((party, view));
    }
}

/// What a request says to a reader of its body: the method, the name and all arguments.
pub(super) fn from_body(message: &Value) -> Value {
    let params = &message["params"];
    meaning(&json!([
        message["method"],
        params["name"],
        params["arguments"]
    ]))
}

/// Whether what was sent is what ran. A repair may drop a region that is no string, or respell its key.
pub(super) fn is_read_as(sent: &Value, handled: &Value) -> bool {
    let (region, read) = (&sent[2]["region"], &handled[2]);
    let is_region = |key: &str| {
        key.to_lowercase()
            .replace(|c: char| !c.is_alphanumeric(), "")
            == "region"
    };
    let mut members = sent[2].as_object().into_iter().flatten();
    let is_repair = !region.is_string()
        && (read.is_null() || members.any(|(key, value)| is_region(key) && value == read));
    sent[0] == handled[0] && sent[1] == handled[1] && (region == read || is_repair)
}

/// Each value of a mirrored header, with its part of `handled`. A proxy could read any of them.
pub(super) fn mirrors<'a>(ask: &Ask, handled: &'a Value) -> Vec<(Vec<Value>, &'a Value)> {
    let request = ask.request(Http::One);
    let values = |name| {
        let values = request.headers().get_all(name).iter();
        values
            .map(|value| json!(header::decode(value.as_bytes()).ok()))
            .collect()
    };
    // Only a tool's arguments are mirrored.
    let mirrored = if handled[0] == "tools/call" { 3 } else { 2 };
    let names = [header::METHOD, header::NAME, "mcp-param-region"];
    (0..mirrored)
        .map(|part| (values(names[part]), &handled[part]))
        .collect()
}

/// An app in which every layer and handler notes what it saw.
pub(crate) struct Watched {
    pub(crate) app: Router,
    pub(super) seen: Seen,
}

impl Watched {
    pub(super) fn parts(seen: &Seen) -> (McpBuilder, McpRouter) {
        let handler = |method: &'static str, name: &'static str| {
            let seen = seen.clone();
            move |Json(arguments): Json<Value>| async move {
                seen.add("handler", json!([method, name, arguments["region"]]));
                "ran"
            }
        };
        let region = json!({"type": "string", "x-mcp-header": "Region"});
        let schema = json!({"type": "object", "properties": {"region": region}});
        let mut router = McpRouter::new();
        for name in ["read", "wipe"] {
            router = router
                .tool(Tool::new(name, "", handler("tools/call", name)).input_schema(schema.clone()))
                .prompt(Prompt::new(name, "", handler("prompts/get", name)));
        }
        let seen = seen.clone();
        let policy = from_fn(move |operation: Operation, next: Next| {
            let region = &operation.arguments()["region"];
            seen.add(
                "operation",
                json!([operation.method(), operation.name(), region]),
            );
            next.run(operation)
        });
        (
            builder().limits(Limits::default().without_quotas()),
            router.layer(policy),
        )
    }

    pub(crate) fn core() -> Self {
        let seen = Seen::default();
        let ((builder, router), policy) = (Self::parts(&seen), seen.clone());
        let service = ServiceBuilder::new()
            .layer(VersionLayer::v2026_07_28(&Limits::default()))
            .map_request(move |request: Request| {
                let envelope = request.extensions().get::<Envelope>().unwrap();
                let arguments: Value = envelope.raw_arguments().parse().unwrap_or_default();
                let view = json!([envelope.method(), envelope.name(), arguments]);
                policy.add("envelope", meaning(&view));
                request
            })
            .service(builder.build(router).unwrap().service());
        let app = Router::new().route_service("/mcp", service);
        Self { app, seen }
    }

    /// Sends the request, which must not get a server error, and gives what each party saw.
    pub(super) async fn views(&self, ask: &Ask) -> Vec<(&'static str, Value)> {
        let response = open(&self.app, ask).await;
        // A subscription never ends.
        let reply = tokio::time::timeout(Duration::from_millis(5), Reply::read(response)).await;
        if let Ok(reply) = reply {
            let blames_server = reply.last()["error"]["code"] == code::INTERNAL_ERROR;
            assert!(reply.status < 500 && !blames_server, "{reply:?}");
            let data = reply.body.lines().rfind(|line| line.contains('{'));
            assert!(
                reply.status == 202 || data.is_some_and(|data| data.contains(r#""jsonrpc":"2.0""#)),
                "{reply:?}"
            );
        }
        std::mem::take(&mut self.seen.0.lock().unwrap())
    }

    /// Says whether a handler ran.
    pub(crate) async fn check(&self, ask: &Ask) -> bool {
        let views = self.views(ask).await;
        let Some(("handler", handled)) = views.last() else {
            return false;
        };
        let [("envelope", sent), ("operation", judged), _] = &views[..] else {
            panic!("{views:?}");
        };
        assert!(is_read_as(sent, handled) && judged == handled, "{views:?}");
        // A member that the server skips may hold what `Value` cannot, such as `1e999`.
        if let Ok(message) = serde_json::from_slice(&ask.body) {
            assert!(
                is_read_as(&from_body(&message), handled),
                "{message} {handled}"
            );
        }
        for (sent, part) in mirrors(ask, handled) {
            assert_eq!(
                sent,
                Vec::from_iter((!part.is_null()).then(|| part.clone()))
            );
        }
        true
    }
}
