//! Tests an endpoint in the test's own process, with no socket.
//!
//! ```
//! use mcp_axum::testing::TestClient;
//! use mcp_axum::{Mcp, McpRouter, Principal, Tool};
//! use serde_json::json;
//!
//! async fn whoami(who: Principal) -> String {
//!     who.subject().to_owned()
//! }
//!
//! # #[tokio::main] async fn main() -> Result<(), mcp_axum::BuildError> {
//! let mcp = Mcp::builder("app", "1.0.0").build(McpRouter::new().tool(Tool::new("whoami", "Name the caller.", whoami)))?;
//! let client = TestClient::new(&mcp).principal(Principal::builder("tests", "user-1").build());
//! assert_eq!(client.call("whoami", json!({})).await.text(), "user-1");
//! # Ok(()) }
//! ```
//!
//! Like an assertion, anything here panics when it cannot give what was asked for.

mod reply;

use axum::Router;
use axum::body::Body;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HOST};
use http::{Extensions, Request};
use mcp_axum_protocol::{TASKS_EXTENSION, header, meta};
pub use reply::{TestReply, TestStream};
use serde_json::{Map, Value, json};
use tower::{Layer, ServiceExt};

use crate::auth::Principal;
use crate::endpoint::Mcp;
use crate::layers::CancelLayer;
use crate::wire::SERVED;

/// A client for tests. It sends what a real one would, headers and `_meta` included.
#[derive(Debug, Clone)]
#[must_use]
pub struct TestClient {
    mcp: Mcp,
    app: Option<Router>,
    path: String,
    extensions: Extensions,
    principal: Option<Principal>,
    headers: Vec<(String, String)>,
    capabilities: Value,
    answers: Map<String, Value>,
}

impl TestClient {
    /// An anonymous client that can answer every kind of question, and does not know tasks.
    pub fn new(mcp: &Mcp) -> Self {
        let capabilities =
            json!({"elicitation": {"form": {}, "url": {}}, "sampling": {}, "roots": {}});
        Self {
            mcp: mcp.clone(),
            app: None,
            path: mcp.path().to_owned(),
            extensions: Extensions::new(),
            principal: None,
            headers: Vec::new(),
            capabilities,
            answers: Map::new(),
        }
    }

    /// Sends requests through the whole app, which has the endpoint merged into it, so that they
    /// meet its middleware.
    pub fn through(mut self, app: Router) -> Self {
        self.app = Some(app);
        self
    }

    /// Sends requests to this path, for an endpoint that the app nests under a prefix.
    pub fn path(mut self, path: impl Into<String>) -> Self {
        self.path = path.into();
        self
    }

    /// Puts an extension on every request, as a server or outer middleware would.
    pub fn extension(mut self, value: impl Clone + Send + Sync + 'static) -> Self {
        self.extensions.insert(value);
        self
    }

    /// Calls as `who`, past the app's middleware, the login and any token check. Scopes and quotas
    /// still apply.
    pub fn principal(mut self, who: Principal) -> Self {
        self.principal = Some(who);
        self
    }

    /// Sends a bearer token, for the endpoint's verifier to check.
    pub fn token(self, token: &str) -> Self {
        self.header(AUTHORIZATION.as_str(), &format!("Bearer {token}"))
    }

    /// Sends a header with every request.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Replaces the capabilities that the client declares.
    pub fn capabilities(mut self, capabilities: Value) -> Self {
        self.capabilities = capabilities;
        self
    }

    /// Declares the Tasks extension.
    pub fn with_tasks(mut self) -> Self {
        self.capabilities["extensions"][TASKS_EXTENSION] = json!({});
        self
    }

    /// Accepts the form under `key` with `content`, whenever it is asked. A confirmation takes
    /// `{"ok": true}`.
    pub fn accept(self, key: &str, content: Value) -> Self {
        self.answer(key, json!({"action": "accept", "content": content}))
    }

    /// Answers the question under `key` with this result, whenever it is asked.
    pub fn answer(mut self, key: &str, result: Value) -> Self {
        self.answers.insert(key.to_owned(), result);
        self
    }

    /// Calls a tool.
    pub async fn call(&self, tool: &str, arguments: Value) -> TestReply {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))
            .await
    }

    /// Reads a resource.
    pub async fn read(&self, uri: &str) -> TestReply {
        self.request("resources/read", json!({"uri": uri})).await
    }

    /// Sends any request, and sends it again for as long as it has new answers to give.
    pub async fn request(&self, method: &str, mut params: Value) -> TestReply {
        loop {
            let reply = self.open(method, params.clone()).await.finish().await;
            let result = &reply.message()["result"];
            let asked = result["inputRequests"]
                .as_object()
                .filter(|_| result["resultType"] == "input_required");
            let answers = asked.and_then(|asked| {
                asked
                    .keys()
                    .map(|key| Some((key.clone(), self.answers.get(key)?.clone())))
                    .collect::<Option<Value>>()
            });
            let Some(answers) = answers.filter(|answers| *answers != params["inputResponses"])
            else {
                return reply;
            };
            params["inputResponses"] = answers;
            params["requestState"] = result["requestState"].clone();
        }
    }

    /// Sends a request, and gives its messages as they come. Dropping the stream disconnects.
    pub async fn open(&self, method: &str, params: Value) -> TestStream {
        let mut request = self.http_request(method, params).await;
        request.extensions_mut().extend(self.extensions.clone());
        let Ok(response) = match &self.principal {
            Some(who) => {
                request.extensions_mut().insert(who.clone());
                let layers = (
                    self.mcp.version_layer_with_older_revisions(),
                    CancelLayer::new(),
                );
                layers.layer(self.mcp.service()).oneshot(request).await
            }
            None => {
                let app = self.app.clone().unwrap_or_else(|| self.mcp.router());
                app.oneshot(request).await
            }
        };
        TestStream::new(response)
    }

    async fn http_request(&self, method: &str, mut params: Value) -> Request<Body> {
        let defaults = [
            (meta::PROTOCOL_VERSION, SERVED.as_str().into()),
            (meta::CLIENT_CAPABILITIES, self.capabilities.clone()),
            (
                meta::CLIENT_INFO,
                json!({"name": "test-client", "version": env!("CARGO_PKG_VERSION")}),
            ),
            (meta::LOG_LEVEL, "debug".into()),
            ("progressToken", 1.into()),
        ];
        for (key, value) in defaults {
            if params["_meta"].get(key).is_none() {
                params["_meta"][key] = value;
            }
        }
        let mut request = Request::post(&self.path)
            .header(HOST, "localhost")
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, "application/json, text/event-stream")
            .header(header::PROTOCOL_VERSION, SERVED.as_str())
            .header(header::METHOD, method);
        let member = header::name_param(method).or(method.starts_with("events/").then_some("name"));
        if let Some(name) = member.and_then(|member| params[member].as_str()) {
            request = request.header(header::NAME, &*header::encode(name));
            let catalogue = &self.mcp.server().catalogue;
            let tool = match method {
                "tools/call" => catalogue.any_tool(self.principal.as_ref(), name).await,
                _ => Ok(None),
            };
            for param in tool.iter().flatten().flat_map(|tool| &tool.mirrored) {
                if let Some(value) = param.expected(&params["arguments"]) {
                    request = request.header(param.header(), &*header::encode(&value));
                }
            }
        }
        let request = self.headers.iter().fold(request, |request, (name, value)| {
            request.header(name, value)
        });
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        request
            .body(body.to_string().into())
            .expect("the test's headers are valid")
    }
}
