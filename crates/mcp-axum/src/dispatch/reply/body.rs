//! A finished JSON-RPC message, on its way to becoming a body.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http_body::{Frame, SizeHint};

use super::Ticket;
use crate::wire::frame::Message;

pub(super) fn body(message: Message, ticket: &Arc<Ticket>) -> Body {
    let Some((at, run)) = message.splice else {
        return hold(message.text, ticket).into();
    };
    let size = message.text.len() + run.len();
    let mut rest = hold_for(size, message.text, ticket);
    Body::new(Pieces([rest.split_to(at), run, rest].into_iter()))
}

/// Bytes too many for a socket's buffer may wait on their reader after the body is gone, so they
/// keep the request's place in the quotas.
pub(super) fn hold(text: Vec<u8>, ticket: &Arc<Ticket>) -> Bytes {
    hold_for(text.len(), text, ticket)
}

/// As `hold`, where `text` has the last of `size` bytes.
fn hold_for(size: usize, text: Vec<u8>, ticket: &Arc<Ticket>) -> Bytes {
    const SOCKET_BUFFER: usize = 64 * 1024;

    if size > SOCKET_BUFFER {
        let _ticket = ticket.clone();
        Bytes::from_owner(Held { text, _ticket })
    } else {
        text.into()
    }
}

struct Held {
    text: Vec<u8>,
    _ticket: Arc<Ticket>,
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.text
    }
}

/// Its length is known, so hyper sends the pieces in one write under a `Content-Length`.
struct Pieces(std::array::IntoIter<Bytes, 3>);

impl HttpBody for Pieces {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Poll::Ready(self.0.next().map(Frame::data).map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        self.0.as_slice().is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        let left = self.0.as_slice().iter().map(|piece| piece.len() as u64);
        SizeHint::with_exact(left.sum())
    }
}
