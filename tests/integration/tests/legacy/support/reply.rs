use std::collections::VecDeque;
use std::time::Duration;

use axum::body::Body;
use axum::response::Response;
use http::HeaderMap;
use http_body_util::BodyExt;
use serde_json::Value;
use tokio::time::timeout;

/// Longer than any test waits on purpose, so that a hang fails at once on the paused clock.
const NEVER: Duration = Duration::from_secs(3600);

/// A JSON or SSE reply. Dropping it is a disconnect.
pub(crate) struct Reply {
    pub(crate) status: u16,
    /// The id of the last event that was read.
    pub(crate) last_id: String,
    headers: HeaderMap,
    body: Body,
    /// The rest of the last frame, which may hold several events.
    unread: VecDeque<String>,
}

impl Reply {
    pub(super) fn new(response: Response) -> Self {
        let (head, body) = response.into_parts();
        Self {
            status: head.status.as_u16(),
            last_id: String::new(),
            headers: head.headers,
            body,
            unread: VecDeque::new(),
        }
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub(crate) fn is_stream(&self) -> bool {
        self.header("content-type") == Some("text/event-stream; charset=utf-8")
    }

    /// The next event or comment as it was written, or the whole of a JSON body.
    pub(crate) async fn event(&mut self) -> Option<String> {
        if self.unread.is_empty() {
            let frame = self.body.frame().await?.unwrap().into_data().unwrap();
            let events = str::from_utf8(&frame).unwrap().trim_end_matches('\n');
            self.unread.extend(events.split("\n\n").map(str::to_owned));
        }
        let event = self.unread.pop_front()?;
        if let Some(id) = event.lines().find_map(|line| line.strip_prefix("id: ")) {
            self.last_id = id.to_owned();
        }
        Some(event)
    }

    async fn message(&mut self) -> Option<Value> {
        loop {
            let event = self.event().await?;
            let data = match self.is_stream() {
                true => event.lines().find_map(|line| line.strip_prefix("data: ")),
                false => Some(event.as_str()),
            };
            if let Some(json) = data.filter(|data| !data.is_empty()) {
                return Some(serde_json::from_str(json).unwrap());
            }
        }
    }

    pub(crate) async fn next(&mut self) -> Value {
        let message = timeout(NEVER, self.message()).await;
        message.expect("no message came").expect("the reply ended")
    }

    /// The messages until the reply ends.
    pub(crate) async fn rest(&mut self) -> Vec<Value> {
        let mut messages = Vec::new();
        while let Some(message) = timeout(NEVER, self.message())
            .await
            .expect("it never ended")
        {
            messages.push(message);
        }
        messages
    }

    pub(crate) async fn last(&mut self) -> Value {
        self.rest().await.pop().expect("the reply has no message")
    }

    /// Whether it stays open for a minute with no message.
    pub(crate) async fn is_quiet(&mut self) -> bool {
        timeout(Duration::from_secs(60), self.message())
            .await
            .is_err()
    }

    /// Its status, and the limit that its error names.
    pub(crate) async fn refusal(mut self) -> (u16, String) {
        let error = self.next().await;
        let limit = error["error"]["data"]["limit"].as_str().unwrap_or_default();
        (self.status, limit.to_owned())
    }
}
