//! Sends one request and records what arrives, and when.

use std::{error::Error, io, time::Duration};

use reqwest::{RequestBuilder, Response, StatusCode, Version, header::HeaderMap};
use serde::Serialize;
use serde_json::Value;
use tokio::time::{Instant, timeout};

use crate::{
    body::{BodyDecoder, Shape},
    sse::Item,
};

/// Reads closer together than this many seconds are one arrival.
const BURST: f64 = 0.1;
/// Bounds what one step of decompression can produce.
const PIECE: usize = 512;

/// Times are in seconds since the request began.
#[derive(Default)]
pub(crate) struct Observation {
    pub(crate) head: Option<ResponseHead>,
    pub(crate) arrivals: Vec<Arrival>,
    pub(crate) shape: Shape,
    /// The body, unless it is a stream of events.
    pub(crate) text: String,
    /// The JSON-RPC response.
    pub(crate) response: Option<Value>,
    /// An event had an id, so a 2025 client could resume after it.
    pub(crate) resumable: bool,
    /// The stream had the `endpoint` event of the 2024-11-05 transport.
    pub(crate) names_endpoint: bool,
    pub(crate) end: End,
    pub(crate) ended_at: f64,
}

pub(crate) struct ResponseHead {
    pub(crate) at: f64,
    pub(crate) status: StatusCode,
    pub(crate) version: Version,
    pub(crate) headers: HeaderMap,
}

#[derive(Clone, Copy, Default, Serialize)]
pub(crate) struct Arrival {
    pub(crate) at: f64,
    /// As sent, before decompression.
    pub(crate) bytes: usize,
    pub(crate) keep_alives: usize,
    /// Every event but the response, progress included.
    pub(crate) events: usize,
    pub(crate) progress: usize,
}

#[derive(Debug, Default, PartialEq)]
pub(crate) enum End {
    /// The response arrived.
    Answered,
    /// The body ended in good order without one.
    Closed,
    Broken(String),
    Undecodable(String),
    TooLarge,
    /// The time to watch ran out.
    #[default]
    Open,
}

pub(crate) async fn observe(request: RequestBuilder, limit: Duration) -> Observation {
    observe_until(request, limit, |_| false).await
}

/// Also stops, with the stream still open, once `enough` holds.
pub(crate) async fn observe_until(
    request: RequestBuilder,
    limit: Duration,
    enough: fn(&Observation) -> bool,
) -> Observation {
    let began = Instant::now();
    let mut seen = Observation::default();
    let exchange = async {
        match request.send().await {
            Ok(response) => seen.read(response, began, enough).await,
            Err(error) => broken(error),
        }
    };
    seen.end = timeout(limit, exchange).await.unwrap_or(End::Open);
    seen.ended_at = since(began);
    seen
}

impl Observation {
    async fn read(
        &mut self,
        mut reply: Response,
        began: Instant,
        enough: fn(&Self) -> bool,
    ) -> End {
        self.head = Some(ResponseHead {
            at: since(began),
            status: reply.status(),
            version: reply.version(),
            headers: reply.headers().clone(),
        });
        let Some(mut body) = BodyDecoder::new(self.encoding().as_deref()) else {
            return End::Undecodable("that encoding was not offered".to_owned());
        };
        let end = loop {
            let chunk = match reply.chunk().await {
                Ok(Some(chunk)) => chunk,
                Ok(None) => break End::Closed,
                Err(error) => break broken(error),
            };
            match self.record(&chunk, since(began), &mut body) {
                _ if self.response.is_some() => return End::Answered,
                Err(error) if error.kind() == io::ErrorKind::FileTooLarge => return End::TooLarge,
                Err(error) => return End::Undecodable(error.to_string()),
                Ok(()) if enough(self) => return End::Open,
                Ok(()) => {}
            }
        };
        self.text = String::from_utf8_lossy(&body.content().text).into_owned();
        self.response = serde_json::from_str(&self.text).ok().filter(is_response);
        if self.response.is_some() {
            End::Answered
        } else {
            end
        }
    }

    fn record(&mut self, chunk: &[u8], at: f64, body: &mut BodyDecoder) -> io::Result<()> {
        if self.arrivals.last().is_none_or(|last| at - last.at > BURST) {
            self.arrivals.push(Arrival {
                at,
                ..Arrival::default()
            });
        }
        let arrival = self.arrivals.last_mut().expect("one was just pushed");
        arrival.bytes += chunk.len();
        for piece in chunk.chunks(PIECE) {
            body.feed(piece)?;
            self.shape = body.content().shape;
            for item in body.content().items.drain(..) {
                let Item::Event { name, data, has_id } = item else {
                    arrival.keep_alives += 1;
                    continue;
                };
                self.resumable |= has_id;
                self.names_endpoint |= name == "endpoint";
                let message: Value = serde_json::from_str(&data).unwrap_or_default();
                if is_response(&message) {
                    self.response = Some(message);
                    return Ok(());
                }
                arrival.events += 1;
                arrival.progress += usize::from(message["method"] == "notifications/progress");
            }
        }
        Ok(())
    }

    pub(crate) fn status(&self) -> Option<u16> {
        Some(self.head.as_ref()?.status.as_u16())
    }

    pub(crate) fn succeeded(&self) -> bool {
        matches!(self.status(), Some(200..300))
    }

    /// Every value of a header, joined as clients join them.
    pub(crate) fn header(&self, name: &str) -> Option<String> {
        let values = self.head.as_ref()?.headers.get_all(name).iter();
        let values: Vec<_> = values
            .map(|v| String::from_utf8_lossy(v.as_bytes()))
            .collect();
        (!values.is_empty()).then(|| values.join(", "))
    }

    pub(crate) fn encoding(&self) -> Option<String> {
        let encoding = self.header("content-encoding")?.to_ascii_lowercase();
        (!matches!(encoding.as_str(), "" | "identity")).then_some(encoding)
    }

    pub(crate) fn result(&self) -> Option<&Value> {
        self.response.as_ref()?.get("result")
    }

    pub(crate) fn error_code(&self) -> Option<i32> {
        let code = self.response.as_ref()?["error"]["code"].as_i64()?;
        code.try_into().ok()
    }

    /// Why the reply says nothing about what was asked: it never came, or the caller was turned away.
    pub(crate) fn no_answer_reason(&self) -> Option<String> {
        let advice = match self.status() {
            Some(401) => "the server wants a valid token (set MCP_DOCTOR_TOKEN, or pass --token)",
            Some(403 | 429) => "the server turned the request away",
            None | Some(300..=399 | 502..=504) => "no answer (`mcp-doctor URL` finds why)",
            Some(_) => return None,
        };
        Some(format!("{advice}: {}", self.describe()))
    }

    /// The outcome in the server's own words, to end a sentence with.
    pub(crate) fn describe(&self) -> String {
        let Some(head) = &self.head else {
            return match &self.end {
                End::Broken(error) => error.clone(),
                _ => format!("no reply in {:.1} s", self.ended_at),
            };
        };
        let error = self.response.as_ref().map(|response| &response["error"]);
        let detail = match error.and_then(|error| error["message"].as_str()) {
            Some(message) => message,
            None if self.end == End::TooLarge => "a body past the size that is read",
            None if self.text.trim_start().starts_with('<') => "an HTML page",
            None => self.text.trim(),
        };
        let separator = if detail.is_empty() { "" } else { ": " };
        format!("HTTP {}{separator}{detail}", head.status.as_u16())
    }
}

/// An OAuth error also has an `error` member, but it is a string.
fn is_response(message: &Value) -> bool {
    message.get("result").is_some() || message["error"].is_object()
}

fn since(began: Instant) -> f64 {
    began.elapsed().as_millis() as f64 / 1000.0
}

fn broken(error: reqwest::Error) -> End {
    let error = error.without_url();
    let chain = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    let mut reasons: Vec<_> = chain.map(ToString::to_string).collect();
    // The outer errors say only that a request failed.
    End::Broken(
        reasons
            .split_off(reasons.len().saturating_sub(2))
            .join(": "),
    )
}
