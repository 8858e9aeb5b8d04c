//! Takes a body that is already in memory, with no future and no timer.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body::Frame;
use http_body_util::{BodyStream, StreamBody};

/// The whole body, if it is one frame of at most `limit` bytes that needs no waiting for. Any
/// other body is given back with nothing lost.
pub(crate) fn arrived(mut body: Body, limit: usize) -> Result<Bytes, Body> {
    if body.size_hint().exact().is_none() {
        return Err(body);
    }
    // Whoever reads the rest polls again, with a real waker.
    let frame = match Pin::new(&mut body).poll_frame(&mut Context::from_waker(Waker::noop())) {
        Poll::Pending => return Err(body),
        Poll::Ready(None) => return Ok(Bytes::new()),
        Poll::Ready(Some(frame)) => frame,
    };
    let frame = match frame.map(Frame::into_data) {
        Ok(Ok(data)) if body.is_end_stream() && data.len() <= limit => return Ok(data),
        Ok(part) => Ok(part.map_or_else(|trailers| trailers, Frame::data)),
        Err(error) => Err(error),
    };
    Err(Body::new(StreamBody::new(
        stream::iter([frame]).chain(BodyStream::new(body)),
    )))
}
