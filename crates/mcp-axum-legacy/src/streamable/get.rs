use axum::response::Response;
use futures_util::StreamExt;
use http::HeaderName;
use http::request::Parts;
use mcp_axum::host::Accepted;

use super::{Header, Route, single};
use crate::name::random;
use crate::refusal::{self, Refused};
use crate::session::Session;
use crate::{listener, replay, sse};

const LAST_EVENT_ID: Header = (HeaderName::from_static("last-event-id"), "Last-Event-ID");

impl Route {
    pub(super) async fn get(&self, head: Box<Parts>) -> Result<Response, Refused> {
        let session = self.session(&head, self.named_in(&head)).await?;
        if !Accepted::by(&head.headers).stream {
            return Err(refusal::needs_stream().into());
        }
        self.server.admit_reconnect(session.name())?;
        let Some(last) = single(&head.headers, LAST_EVENT_ID)?.map(String::from) else {
            return notifications(&session, head, false).await;
        };
        let (stream, seen) = sse::parse_id(&last).ok_or_else(replay::unknown_event)?;
        if stream.starts_with(&notifications_prefix(&session)) {
            return notifications(&session, head, true).await;
        }
        Ok(replay::resume(&session, head, stream, seen).await?)
    }
}

/// How the names of this session's own streams start. That of a POST's stream is all hex digits.
fn notifications_prefix(session: &Session) -> String {
    format!("n{}", &session.name()[..8])
}

async fn notifications(
    session: &Session,
    head: Box<Parts>,
    missed: bool,
) -> Result<Response, Refused> {
    let messages = sse::received(listener::open(session, head, missed).await?);
    let stream = notifications_prefix(session) + &random::<8>();
    let opening = match missed {
        true => sse::COMMENT.into(),
        false => sse::opening(session.revision(), &stream),
    };
    let events = messages
        .zip(futures_util::stream::iter(1..))
        .map(move |(json, number)| sse::message(Some((&stream, number)), &json));
    Ok(sse::respond(session, opening, events))
}
