//! A reply in the HTTP form of revision 2026-07-28: JSON, or server-sent events.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http_body::Frame;

use super::{Chunk, Reply, ReplyStream, Response};
use crate::config::ReplyMode;
use crate::error::{Delivery, Error};
use crate::util::response::stream_response;
use crate::wire::{Envelope, write_event};

const KEEP_ALIVE: &[u8] = b": keep-alive\n\n";

pub(crate) fn to_http(
    reply: Reply,
    request: &Envelope,
    mode: ReplyMode,
) -> axum::response::Response {
    let id = request.id().unwrap_or("null");
    match reply {
        Reply::Stream(stream) => stream_response(Body::new(Events {
            stream,
            id: id.into(),
        })),
        Reply::Whole(Err(error))
            if mode != ReplyMode::Stream || error.delivery() == Delivery::Status =>
        {
            error.to_response(Some(id))
        }
        Reply::Whole(Ok(response)) if mode != ReplyMode::Stream => response.into_http(),
        Reply::Whole(ended) => stream_response(with_last_event(Vec::new(), ended, id).into()),
    }
}

fn with_last_event(mut events: Vec<u8>, ended: Result<Response, Error>, id: &str) -> Bytes {
    match ended {
        Ok(mut response) => {
            write_event(&mut events, &response.take_bytes());
            response.hold(events.len(), events)
        }
        Err(error) => {
            write_event(&mut events, error.to_message(Some(id)).as_bytes());
            events.into()
        }
    }
}

struct Events {
    stream: Box<ReplyStream>,
    /// The request's id, as JSON text.
    id: Box<str>,
}

impl HttpBody for Events {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let Some(Chunk {
            notifications,
            response,
        }) = ready!(self.stream.poll_chunk(cx))
        else {
            return Poll::Ready(None);
        };
        let subscription = self.stream.is_subscription().then_some(&*self.id);
        let mut events = Vec::new();
        for notification in notifications {
            notification.write_event(&mut events, subscription);
        }
        let bytes = match response {
            Some(ended) => with_last_event(events, ended, &self.id),
            None if events.is_empty() => Bytes::from_static(KEEP_ALIVE),
            None => events.into(),
        };
        self.stream.log_write(bytes.len(), bytes == KEEP_ALIVE);
        Poll::Ready(Some(Ok(Frame::data(bytes))))
    }

    fn is_end_stream(&self) -> bool {
        self.stream.has_ended()
    }
}
