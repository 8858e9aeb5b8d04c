//! Takes a request through the core, once for each round of its handler's questions.

use std::pin::pin;
use std::task::Poll;

use http::StatusCode;
use mcp_axum::Error;
use mcp_axum::internal::over_limit;
use mcp_axum_protocol::code;

use super::{Output, Questions, Reply, Sink};
use crate::incoming::Request;
use crate::json::{self, Object};
use crate::session::Session;
use crate::upstream::{Translation, Upstream};
use crate::{Revision, reshape};

const STATE: &str = "requestState";
const ANSWERS: &str = "inputResponses";

pub(super) async fn forward(
    session: &Session,
    request: &Request,
    sink: &Sink,
    questions: &mut Questions<'_>,
) -> Result<Reply, Error> {
    let (mut carried, mut progress) = (Object::default(), f64::NEG_INFINITY);
    let rounds = session.server.limits.input_rounds;
    for round in 0..=rounds {
        let mut upstream = start(session, request, &carried, sink).await;
        let response = relay(&mut upstream, session.revision(), &mut progress, sink).await?;
        let result = response.get::<Object>("result");
        let Some(mut result) = result.filter(|result| result.is("resultType", "input_required"))
        else {
            return Ok(conclude(session, request, response, upstream));
        };
        drop(upstream);
        if round < rounds {
            let answers = questions.ask(result.get("inputRequests").unwrap_or_default());
            carried = Object::default().with(ANSWERS, answers.await?);
            if let Some(state) = result.remove(STATE) {
                carried.set(STATE, state);
            }
        }
    }
    Err(over_limit(StatusCode::BAD_REQUEST, "input_rounds", rounds))
}

async fn start(session: &Session, request: &Request, carried: &Object, sink: &Sink) -> Upstream {
    let mut params = request.params.clone();
    // An older client answers only what it is asked.
    if mcp_axum_protocol::header::name_param(&request.method).is_some() {
        params.retain(|key| key != STATE && key != ANSWERS);
        params.extend(carried.clone());
    }
    let translation = Translation {
        id: &request.id,
        method: &request.method,
        params,
        streams: sink.streams,
        verbatim: true,
    };
    let mut sending = pin!(translation.send(session));
    // The core makes all its checks in its first poll.
    match std::future::poll_fn(|cx| Poll::Ready(sending.as_mut().poll(cx))).await {
        Poll::Ready(upstream) => upstream,
        Poll::Pending => {
            sink.send(Output::Admitted).await;
            sending.await
        }
    }
}

/// Passes notifications on, and gives the response.
async fn relay(
    upstream: &mut Upstream,
    revision: Revision,
    progress: &mut f64,
    sink: &Sink,
) -> Result<Object, Error> {
    if upstream.is_stream() {
        sink.send(Output::Streaming).await;
    }
    while let Some(mut message) = upstream.next().await {
        if !message.has("method") {
            return Ok(message);
        }
        if message.is("method", "notifications/progress") {
            // A handler that runs again reports from its start, and progress may only grow.
            match message
                .get::<Object>("params")
                .and_then(|params| params.get("progress"))
            {
                Some(done) if done > *progress => *progress = done,
                _ => continue,
            }
        }
        reshape::notification(&mut message, revision);
        sink.send(Output::Message(json::text(&message))).await;
    }
    Err(Error::internal("a reply ended with no response"))
}

/// The core's response, as the session's revision allows it.
pub(super) fn conclude(
    session: &Session,
    request: &Request,
    mut response: Object,
    upstream: Upstream,
) -> Reply {
    reshape::response(&mut response, &request.method, session.revision());
    if session.is_unstored {
        response.edit("error", explain_missing_capability);
    }
    Reply::new(request.id.get(), json::text(&response))
        .with_status(upstream.status(), upstream.headers())
        .holding(upstream)
}

/// The client may well have declared it, in a handshake that was not kept.
fn explain_missing_capability(error: &mut Object) {
    if error.get("code") == Some(code::MISSING_CAPABILITY) {
        let cause: String = error.get("message").unwrap_or_default();
        let why = "this endpoint is `sessionless`, so it keeps no capabilities of an older client";
        error.set("message", format!("{cause}; {why}"));
    }
}
