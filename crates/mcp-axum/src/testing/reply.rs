use std::collections::VecDeque;

use axum::body::{Body, to_bytes};
use axum::response::Response;
use http::header::CONTENT_TYPE;
use http::response::Parts;
use http::{HeaderMap, StatusCode};
use http_body_util::BodyExt;
use serde_json::Value;

/// The messages of one reply, as they come.
#[derive(Debug)]
pub struct TestStream {
    head: Parts,
    body: Option<Body>,
    received: VecDeque<Value>,
}

fn parse(json: &[u8]) -> Value {
    serde_json::from_slice(json).expect("the endpoint sends JSON")
}

impl TestStream {
    pub(super) fn new(response: Response) -> Self {
        let (head, body) = response.into_parts();
        Self {
            head,
            body: Some(body),
            received: VecDeque::new(),
        }
    }

    /// The next JSON-RPC message, or `None` after the last.
    pub async fn next(&mut self) -> Option<Value> {
        if self
            .head
            .headers
            .get(CONTENT_TYPE)
            .is_none_or(|media| !media.as_bytes().starts_with(b"text/event-stream"))
        {
            let body = to_bytes(self.body.take()?, usize::MAX)
                .await
                .expect("the body is in memory");
            return (!body.is_empty()).then(|| parse(&body));
        }
        while self.received.is_empty() {
            // The endpoint writes whole events, each with one line of data.
            let frame = self
                .body
                .as_mut()?
                .frame()
                .await?
                .expect("the stream does not fail");
            let lines = frame
                .data_ref()
                .into_iter()
                .flat_map(|data| data.split(|byte| *byte == b'\n'));
            self.received.extend(
                lines
                    .filter_map(|line| line.strip_prefix(b"data: "))
                    .map(parse),
            );
        }
        self.received.pop_front()
    }

    /// Reads to the end.
    pub async fn finish(mut self) -> TestReply {
        let mut notifications = Vec::new();
        while let Some(message) = self.next().await {
            notifications.push(message);
        }
        TestReply {
            message: notifications.pop().unwrap_or_default(),
            notifications,
            head: self.head,
        }
    }
}

/// A whole reply.
#[derive(Debug)]
pub struct TestReply {
    head: Parts,
    notifications: Vec<Value>,
    message: Value,
}

impl TestReply {
    /// The HTTP status.
    pub fn status(&self) -> StatusCode {
        self.head.status
    }

    /// The HTTP headers.
    pub fn headers(&self) -> &HeaderMap {
        &self.head.headers
    }

    /// The notifications that came before the response.
    pub fn notifications(&self) -> &[Value] {
        &self.notifications
    }

    /// The JSON-RPC response.
    pub fn message(&self) -> &Value {
        &self.message
    }

    /// The response's `result`.
    #[track_caller]
    pub fn result(&self) -> &Value {
        self.expect(self.message.get("result"), "a result")
    }

    /// The response's `error`.
    #[track_caller]
    pub fn error(&self) -> &Value {
        self.expect(self.message.get("error"), "a JSON-RPC error")
    }

    /// The text of a tool's successful result, or of a resource.
    #[track_caller]
    pub fn text(&self) -> String {
        self.expect(
            self.text_blocks().filter(|_| !self.is_tool_error()),
            "a successful result with content",
        )
    }

    /// The structured content of a tool's successful result.
    #[track_caller]
    pub fn structured(&self) -> &Value {
        self.expect(
            self.result()
                .get("structuredContent")
                .filter(|_| !self.is_tool_error()),
            "structured content",
        )
    }

    /// The text of a tool error.
    #[track_caller]
    pub fn tool_error(&self) -> String {
        self.expect(
            self.text_blocks().filter(|_| self.is_tool_error()),
            "a tool error",
        )
    }

    /// Whether the result is the recorded one of an earlier call with the same idempotency key.
    pub fn is_replay(&self) -> bool {
        self.message["result"]["_meta"][crate::call::REPLAYED] == true
    }

    fn is_tool_error(&self) -> bool {
        self.message["result"]["isError"] == true
    }

    fn text_blocks(&self) -> Option<String> {
        let result = &self.message["result"];
        let blocks = result
            .get("content")
            .or(result.get("contents"))?
            .as_array()?;
        Some(
            blocks
                .iter()
                .filter_map(|block| block["text"].as_str())
                .collect::<Vec<_>>()
                .join("\n"),
        )
    }

    #[track_caller]
    fn expect<T>(&self, found: Option<T>, what: &str) -> T {
        let Some(found) = found else {
            panic!(
                "expected {what}, but the reply is {} {}",
                self.head.status, self.message
            )
        };
        found
    }
}
