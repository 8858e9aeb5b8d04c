//! Sends a request to the core as 2026-07-28, and reads the messages of its reply.

use std::collections::VecDeque;

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderValue, Method, StatusCode};
use http_body_util::BodyExt;
use mcp_axum::internal::{Granted, Translated};
use mcp_axum_protocol::{header, meta};
use serde_json::value::RawValue;
use tower::ServiceExt;

use crate::Revision;
use crate::json::{self, Object};
use crate::session::Session;

const CORE: &str = Revision::V2026_07_28.as_str();

/// A request for the core.
pub(crate) struct Translation<'a> {
    pub(crate) id: &'a RawValue,
    pub(crate) method: &'a str,
    pub(crate) params: Object,
    /// Whether the client can be sent anything before the response.
    pub(crate) streams: bool,
    /// Whether the client itself asked for this method. Any mirrored headers that it sent then
    /// stay for the core to check, since a gateway may have trusted them.
    pub(crate) verbatim: bool,
}

/// The core's reply. Dropping it before its end cancels the call.
pub(crate) struct Upstream {
    response: Response,
    partial: Vec<u8>,
    messages: VecDeque<String>,
    /// A large reply keeps its place in the quotas for as long as its bytes are held.
    last_frame: Bytes,
}

impl Translation<'_> {
    pub(crate) async fn send(self, session: &Session) -> Upstream {
        self.send_with(session, None).await
    }

    /// `granted` is for a subscription that takes the place of another.
    pub(crate) async fn send_with(self, session: &Session, granted: Option<Granted>) -> Upstream {
        let mut head = self.head(session);
        if let Some(granted) = granted {
            head.extensions.insert(granted);
        }
        let request = http::Request::from_parts(head, Body::from(self.body(session)));
        let Ok(response) = session.server.core.clone().oneshot(request).await;
        Upstream {
            response,
            partial: Vec::new(),
            messages: VecDeque::new(),
            last_frame: Bytes::new(),
        }
    }

    fn head(&self, session: &Session) -> Parts {
        let mut head = Parts::clone(&session.head);
        head.method = Method::POST;
        head.extensions.insert(Translated(session.revision()));
        let headers = &mut head.headers;
        headers.remove(CONTENT_LENGTH);
        let accept = match self.streams {
            true => "application/json, text/event-stream",
            false => "application/json",
        };
        headers.insert(ACCEPT, HeaderValue::from_static(accept));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(header::PROTOCOL_VERSION, HeaderValue::from_static(CORE));
        let name = header::name_param(self.method).and_then(|key| self.params.get::<String>(key));
        let name = name.as_deref().map(header::encode);
        for (key, text) in [
            (header::METHOD, Some(self.method)),
            (header::NAME, name.as_deref()),
        ] {
            if !self.verbatim {
                headers.remove(key);
            }
            if let Some(value) = text.and_then(|text| HeaderValue::try_from(text).ok()) {
                headers.entry(key).or_insert(value);
            }
        }
        head
    }

    fn body(self, session: &Session) -> String {
        let mut request_meta: Object = self.params.get("_meta").unwrap_or_default();
        let client = session.state.client.as_ref();
        let mut capabilities = client
            .map(|client| client.capabilities.clone())
            .unwrap_or_default();
        if !self.streams {
            capabilities.retain(|name| !matches!(name, "elicitation" | "sampling" | "roots"));
        }
        request_meta.set(meta::PROTOCOL_VERSION, CORE);
        request_meta.set(meta::CLIENT_CAPABILITIES, capabilities);
        request_meta.set(meta::LOG_LEVEL, session.state.log_level);
        if let Some(info) = client.and_then(|client| client.info.as_ref()) {
            request_meta.set(meta::CLIENT_INFO, info);
        }
        let request = json::message()
            .with("id", self.id)
            .with("method", self.method);
        json::text(&request.with("params", self.params.with("_meta", request_meta)))
    }
}

impl Upstream {
    pub(crate) fn is_stream(&self) -> bool {
        let media = self.response.headers().get(CONTENT_TYPE);
        media.is_some_and(|media| media.as_bytes().starts_with(b"text/event-stream"))
    }

    pub(crate) fn status(&self) -> StatusCode {
        self.response.status()
    }

    pub(crate) fn headers(&self) -> &http::HeaderMap {
        self.response.headers()
    }

    /// The reply as it is, if nothing has been read from it.
    pub(crate) fn into_response(self) -> Response {
        self.response
    }

    /// The next message. Nothing is lost if this future is dropped.
    pub(crate) async fn next(&mut self) -> Option<Object> {
        while self.messages.is_empty() {
            let Some(frame) = self.response.body_mut().frame().await else {
                return serde_json::from_slice(&std::mem::take(&mut self.partial)).ok();
            };
            self.last_frame = frame.ok()?.into_data().unwrap_or_default();
            self.partial.extend_from_slice(&self.last_frame);
            if self.is_stream() {
                self.split_events();
            }
        }
        Object::parse(&self.messages.pop_front()?)
    }

    /// The core writes each message as one `data` line.
    fn split_events(&mut self) {
        let Some(end) = self.partial.iter().rposition(|byte| *byte == b'\n') else {
            return;
        };
        let rest = self.partial.split_off(end);
        let whole = std::mem::replace(&mut self.partial, rest);
        let whole = String::from_utf8_lossy(&whole);
        let data = whole.lines().filter_map(|line| line.strip_prefix("data:"));
        self.messages.extend(data.map(str::to_owned));
    }
}
