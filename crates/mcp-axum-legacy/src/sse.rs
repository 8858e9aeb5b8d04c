//! Server-sent events.

use std::convert::Infallible;

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use mcp_axum::host::stream_response;
use mcp_axum_protocol::on_one_line;
use tokio::sync::mpsc;
use tokio::time::timeout;

use crate::Revision;
use crate::session::Session;

/// How long a client waits before it resumes.
const RETRY_MS: u32 = 1000;
pub(crate) const COMMENT: &str = ": keep-alive\n\n";
/// Once it has seen an id, the Python client takes any blank line for an event, and its releases
/// from before 2025-11-25 fail on an empty one.
const BARE_COMMENT: &str = ": keep-alive\n";

pub(crate) fn message(id: Option<&str>, json: &str) -> Bytes {
    let id = id.map(|id| format!("id: {id}\n")).unwrap_or_default();
    // In JSON a raw line break can only be white space.
    let json = on_one_line(json.replace(['\r', '\n'], " "));
    format!("{id}event: message\ndata: {json}\n\n").into()
}

/// The id of an event: its stream, and its place there.
pub(crate) fn id(stream: &str, number: u64) -> String {
    format!("{stream}-{number}")
}

pub(crate) fn parse_id(id: &str) -> Option<(&str, u64)> {
    let (stream, number) = id.split_once('-')?;
    let is_name = stream.len() <= 64 && stream.bytes().all(|byte| byte.is_ascii_alphanumeric());
    Some((stream, number.parse().ok().filter(|_| is_name)?))
}

/// The first bytes of a stream, which also get its headers through proxies. Only 2025-11-25 has
/// the empty event that gives a client an id to resume from.
pub(crate) fn opening(revision: Revision, id: &str) -> Bytes {
    match revision {
        Revision::V2025_11_25 => format!("id: {id}\nretry: {RETRY_MS}\ndata: \n\n").into(),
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
