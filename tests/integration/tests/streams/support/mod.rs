pub(crate) mod recording;
pub(crate) mod socket;
pub(crate) mod tools;

use std::time::{Duration, SystemTime};

use axum::Router;
use axum::body::Body;
use http::{HeaderMap, Request, StatusCode};
use http_body_util::BodyExt;
use mcp_axum::auth::{Verifier, VerifyError};
use mcp_axum::{Limits, Mcp, McpBuilder, Principal};
use serde_json::{Value, json};
use tokio::time::Instant;
use tower::ServiceExt;

pub(crate) use self::tools::Running;

pub(crate) const KEEP_ALIVE: &str = ": keep-alive\n\n";
pub(crate) const KIB: usize = 1 << 10;
pub(crate) const MIB: usize = 1 << 20;

pub(crate) const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub(crate) const fn millis(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// Lets every task that can run do so, on a paused clock.
pub(crate) async fn settle() {
    tokio::time::sleep(millis(1)).await;
}

/// Accepts `key-SUBJECT`, and `key-SUBJECT-SECONDS` for a token that expires.
pub(crate) struct Keys;

impl Verifier for Keys {
    async fn verify(&self, token: &str) -> Result<Principal, VerifyError> {
        let mut parts = token.split('-');
        let (Some("key"), Some(subject)) = (parts.next(), parts.next()) else {
            return Err(VerifyError::invalid("unknown key"));
        };
        let who = Principal::builder("keys", subject)
            .client("cli")
            .tenant("acme");
        Ok(match parts.next() {
            Some(life) => who.expires_at(SystemTime::now() + secs(life.parse().unwrap())),
            None => who,
        }
        .build())
    }
}

pub(crate) fn builder() -> McpBuilder {
    recording::install();
    Mcp::builder("streams", "1.0.0")
}

#[derive(Clone)]
pub(crate) struct Server {
    pub(crate) mcp: Mcp,
    pub(crate) app: Router,
    pub(crate) running: Running,
}

impl Server {
    pub(crate) fn new() -> Self {
        Self::with(builder())
    }

    pub(crate) fn limited(limits: Limits) -> Self {
        Self::with(builder().limits(limits))
    }

    pub(crate) fn protected(limits: Limits) -> Self {
        Self::with(builder().limits(limits).auth(Keys))
    }

    pub(crate) fn with(builder: McpBuilder) -> Self {
        let running = Running::default();
        let mcp = builder.build(tools::router(running.clone())).unwrap();
        Self {
            app: mcp.router(),
            mcp,
            running,
        }
    }

    pub(crate) async fn open(&self, call: Call) -> Reply {
        self.send(call.request()).await
    }

    pub(crate) async fn send(&self, request: Request<Body>) -> Reply {
        let sent = Instant::now();
        Reply::new(self.app.clone().oneshot(request).await.unwrap(), sent)
    }

    /// Sends `call`, and reads its reply to the end.
    pub(crate) async fn ask(&self, call: Call) -> Reply {
        self.open(call).await.finish().await
    }

    /// Opens `count` replies at once, all of which must be accepted.
    pub(crate) async fn fill(&self, count: usize, call: Call) -> Vec<Reply> {
        let mut replies = Vec::new();
        for _ in 0..count {
            let reply = self.open(call.clone()).await;
            assert_eq!(reply.status, 200);
            replies.push(reply);
        }
        replies
    }
}

#[derive(Clone)]
pub(crate) struct Call {
    message: Value,
    pub(crate) headers: HeaderMap,
}

pub(crate) fn rpc(method: &str, mut params: Value) -> Call {
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/logLevel": "info",
        "progressToken": "p",
    });
    let message = json!({"jsonrpc": "2.0", "id": 7, "method": method, "params": params});
    Call {
        message,
        headers: HeaderMap::new(),
    }
    .header("host", "localhost")
    .header("content-type", "application/json")
    .header("accept", "application/json, text/event-stream")
    .header("mcp-protocol-version", "2026-07-28")
    .header("mcp-method", method)
}

pub(crate) fn tool(name: &str, arguments: Value) -> Call {
    rpc("tools/call", json!({"name": name, "arguments": arguments})).header("mcp-name", name)
}

pub(crate) fn echo(text: &str) -> Call {
    tool("echo", json!({"text": text}))
}

/// Silent for `time`, and then a result.
pub(crate) fn sleep(time: Duration) -> Call {
    tool("work", json!({"wait_ms": time.as_millis()}))
}

/// One progress report, which opens a stream, and then as `sleep`.
pub(crate) fn report_then_sleep(time: Duration) -> Call {
    tool("work", json!({"reports": 1, "wait_ms": time.as_millis()}))
}

pub(crate) fn listen() -> Call {
    rpc(
        "subscriptions/listen",
        json!({"notifications": {"toolsListChanged": true}}),
    )
}

impl Call {
    pub(crate) fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.insert(name, value.parse().unwrap());
        self
    }

    pub(crate) fn by(self, subject: &str) -> Self {
        self.header("authorization", &format!("Bearer key-{subject}"))
    }

    pub(crate) fn meta(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.message["params"]["_meta"][key] = value.into();
        self
    }

    pub(crate) fn without_progress(mut self) -> Self {
        let meta = self.message["params"]["_meta"].as_object_mut().unwrap();
        meta.remove("progressToken");
        self
    }

    pub(crate) fn without_id(mut self) -> Self {
        self.message.as_object_mut().unwrap().remove("id");
        self
    }

    pub(crate) fn allowing_tasks(self) -> Self {
        let capabilities = json!({"extensions": {"io.modelcontextprotocol/tasks": {}}});
        self.meta("io.modelcontextprotocol/clientCapabilities", capabilities)
    }

    pub(crate) fn text(&self) -> String {
        self.message.to_string()
    }

    pub(crate) fn request(&self) -> Request<Body> {
        self.request_with(self.text().into())
    }

    pub(crate) fn request_with(&self, body: Body) -> Request<Body> {
        let mut request = Request::post("/mcp").body(body).unwrap();
        *request.headers_mut() = self.headers.clone();
        request
    }
}

pub(crate) struct Reply {
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Body,
    sent: Instant,
    /// Each frame that has been read, with its time since the request.
    pub(crate) frames: Vec<(Duration, String)>,
}

impl Reply {
    pub(crate) fn new(response: http::Response<Body>, sent: Instant) -> Self {
        let (head, body) = response.into_parts();
        Self {
            status: head.status,
            headers: head.headers,
            body,
            sent,
            frames: Vec::new(),
        }
    }

    pub(crate) async fn next(&mut self) -> Option<&str> {
        let data = self.body.frame().await?.unwrap().into_data().unwrap();
        self.frames
            .push((self.sent.elapsed(), String::from_utf8(data.into()).unwrap()));
        self.frames.last().map(|(_, text)| text.as_str())
    }

    pub(crate) async fn finish(mut self) -> Self {
        while self.next().await.is_some() {}
        self.body = Body::empty();
        self
    }

    pub(crate) fn is_stream(&self) -> bool {
        self.headers["content-type"] == "text/event-stream; charset=utf-8"
    }

    pub(crate) fn messages(&self) -> Vec<Value> {
        let text: String = self.frames.iter().map(|(_, text)| text.as_str()).collect();
        if !self.is_stream() {
            return vec![serde_json::from_str(&text).unwrap()];
        }
        text.lines()
            .filter_map(|line| line.strip_prefix("data: "))
            .map(|data| serde_json::from_str(data).unwrap())
            .collect()
    }

    pub(crate) fn last(&self) -> Value {
        self.messages().pop().unwrap()
    }

    /// The whole seconds at which the frames came.
    pub(crate) fn seconds(&self) -> Vec<u64> {
        self.frames.iter().map(|(time, _)| time.as_secs()).collect()
    }

    pub(crate) fn ended_at(&self) -> u64 {
        self.seconds().pop().unwrap()
    }

    #[track_caller]
    pub(crate) fn assert_result(&self) {
        let last = self.last();
        assert_eq!(last["result"]["resultType"], "complete", "{last}");
        assert_ne!(last["result"]["isError"], true, "{last}");
    }

    #[track_caller]
    pub(crate) fn assert_limit(&self, status: u16, limit: &str) {
        let error = &self.last()["error"];
        assert_eq!(
            (
                self.status.as_u16(),
                &error["code"],
                &error["data"]["limit"]
            ),
            (status, &json!(-31003), &json!(limit)),
            "{error}"
        );
        assert!(error["message"].as_str().unwrap().contains(limit));
        assert_eq!(
            self.headers.contains_key("retry-after"),
            [429, 503].contains(&status)
        );
    }
}
