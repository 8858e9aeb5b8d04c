//! Server-sent events.

use std::convert::Infallible;

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use mcp_axum::host::stream_response;
use mcp_axum_protocol::escape_line_breaks;
use tokio::sync::mpsc;
use tokio::time::timeout;

use crate::Revision;
use crate::session::Session;

/// How long a client waits before it resumes.
const RETRY_MS: &str = "1000";
/// Room for what an event has besides its message.
const FRAMING: usize = 64;
pub(crate) const COMMENT: &str = ": keep-alive\n\n";
/// Once it has seen an id, the Python client takes any blank line for an event, and its releases
/// from before 2025-11-25 fail on an empty one.
const BARE_COMMENT: &str = ": keep-alive\n";

/// The id of an event: its stream, and its place there.
pub(crate) type Id<'a> = (&'a str, u64);

/// One event for each of these JSON texts.
pub(crate) fn events<'a>(
    messages: impl Iterator<Item = (Option<Id<'a>>, &'a str)> + Clone,
) -> Bytes {
    let size = messages.clone().map(|(_, json)| json.len() + FRAMING).sum();
    let mut events = Vec::with_capacity(size);
    for (id, json) in messages {
        if let Some((stream, number)) = id {
            for part in [
                "id: ",
                stream,
                "-",
                itoa::Buffer::new().format(number),
                "\n",
            ] {
                events.extend_from_slice(part.as_bytes());
            }
        }
        events.extend_from_slice(b"event: message\ndata: ");
        let start = events.len();
        events.extend_from_slice(json.as_bytes());
        // In JSON a raw line break can only be white space.
        for at in memchr::memchr2_iter(b'\r', b'\n', json.as_bytes()) {
            events[start + at] = b' ';
        }
        events.extend_from_slice(b"\n\n");
    }
    escape_line_breaks(&events).unwrap_or(events).into()
}

/// Events that have no id, so that a client cannot resume from them.
pub(crate) fn unnumbered(messages: &[String]) -> Bytes {
    events(messages.iter().map(|json| (None, json.as_str())))
}

pub(crate) fn message(id: Option<Id<'_>>, json: &str) -> Bytes {
    events([(id, json)].into_iter())
}

pub(crate) fn parse_id(id: &str) -> Option<Id<'_>> {
    let (stream, number) = id.split_once('-')?;
    let is_name = stream.len() <= 64 && stream.bytes().all(|byte| byte.is_ascii_alphanumeric());
    Some((stream, number.parse().ok().filter(|_| is_name)?))
}

/// The first bytes of a stream, which also get its headers through proxies. Only 2025-11-25 has
/// the empty event that gives a client an id to resume from.
pub(crate) fn opening(revision: Revision, stream: &str) -> Bytes {
    match revision {
        Revision::V2025_11_25 => ["id: ", stream, "-0\nretry: ", RETRY_MS, "\ndata: \n\n"]
            .concat()
            .into(),
        _ => COMMENT.into(),
    }
}

pub(crate) fn received<T>(mut receiver: mpsc::Receiver<T>) -> impl Stream<Item = T> {
    stream::poll_fn(move |cx| receiver.poll_recv(cx))
}

/// A stream of `first` and then `events`, with comments in its silences.
pub(crate) fn respond(
    session: &Session,
    first: Bytes,
    events: impl Stream<Item = Bytes> + Send + 'static,
) -> Response {
    let (silence, revision) = (session.server.host.keep_alive(), session.revision());
    let start = (Box::pin(events), COMMENT);
    let rest = stream::unfold(start, move |(mut events, mut comment)| async move {
        let next = timeout(silence, events.next()).await;
        let next = next.unwrap_or(Some(comment.into()))?;
        if revision < Revision::V2025_11_25 && next.starts_with(b"id:") {
            comment = BARE_COMMENT;
        }
        Some((next, (events, comment)))
    });
    let all = stream::iter([first]).chain(rest).map(Ok::<_, Infallible>);
    stream_response(Body::from_stream(all))
}
