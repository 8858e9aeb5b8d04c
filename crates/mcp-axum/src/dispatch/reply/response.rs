//! A written result, on its way to its client.

use std::convert::Infallible;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http_body::SizeHint;

use super::Ticket;
use crate::dispatch::RequiredAccess;
use crate::util::response::json_response;
use crate::wire::Frame;

/// Bytes past this many may still wait for their reader after the body is gone.
const SOCKET_BUFFER: usize = 64 * 1024;

/// The JSON-RPC response that carries a result. Its request counts against the quotas until it is
/// dropped or sent.
pub struct Response {
    frame: Frame,
    ticket: Arc<Ticket>,
}

impl Response {
    pub(super) fn new(frame: Frame, ticket: Arc<Ticket>) -> Self {
        Self { frame, ticket }
    }

    /// Whether the handler stopped to ask the client something.
    pub fn is_input_required(&self) -> bool {
        self.frame.is_input_required
    }

    /// What a caller needs in order to read it.
    pub fn required_access(&self) -> RequiredAccess {
        RequiredAccess::of(&self.ticket)
    }

    /// Takes its JSON text, and leaves it empty.
    pub fn take_text(&mut self) -> String {
        String::from_utf8(self.take_bytes()).expect("a codec writes text")
    }

    pub(super) fn take_bytes(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.frame).into_vec()
    }

    /// An HTTP response with this as its JSON body.
    pub fn into_http(mut self) -> axum::response::Response {
        let text = std::mem::take(&mut self.frame.text);
        json_response(match self.frame.shared.take() {
            None => self.hold(text.len(), text).into(),
            Some((at, shared)) => {
                let mut rest = self.hold(text.len() + shared.len(), text);
                Body::new(Pieces([rest.split_to(at), shared, rest].into_iter()))
            }
        })
    }

    /// `text` is the end of a reply of `size` bytes. If that is large, the request stays in the
    /// quotas until `text` has been written out.
    pub(super) fn hold(self, size: usize, text: Vec<u8>) -> Bytes {
        match size > SOCKET_BUFFER {
            true => Bytes::from_owner(Held {
                text,
                _ticket: self.ticket,
            }),
            false => text.into(),
        }
    }
}

impl fmt::Debug for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Response").finish_non_exhaustive()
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
    ) -> Poll<Option<Result<http_body::Frame<Bytes>, Infallible>>> {
        Poll::Ready(self.0.next().map(http_body::Frame::data).map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        self.0.as_slice().is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        let left = self.0.as_slice().iter().map(|piece| piece.len() as u64);
        SizeHint::with_exact(left.sum())
    }
}
