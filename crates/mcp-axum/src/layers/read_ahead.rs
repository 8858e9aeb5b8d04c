//! Lets an extractor that sees only a request's head wait for its body.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body::{Frame, SizeHint};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use parking_lot::Mutex;

/// A body whose clones are the same body.
#[derive(Clone)]
pub(crate) struct SharedBody(Arc<Mutex<Body>>);

impl SharedBody {
    /// Leaves a clone in the body's place.
    pub(crate) fn of(body: &mut Body) -> Self {
        let shared = Self(Arc::new(Mutex::new(std::mem::take(body))));
        *body = Body::new(shared.clone());
        shared
    }

    /// Waits for the body's end, or for more than `most` bytes. Its reader still gets all of it.
    pub(crate) async fn read_ahead(&self, most: usize) {
        let mut body = std::mem::take(&mut *self.0.lock());
        let (mut data, mut last) = (Vec::new(), None);
        while last.is_none() && data.len() <= most {
            match body.frame().await.map(|frame| frame.map(Frame::into_data)) {
                Some(Ok(Ok(part))) => data.extend_from_slice(&part),
                Some(Ok(Err(trailers))) => last = Some(Ok(trailers)),
                Some(Err(error)) => last = Some(Err(error)),
                None => return *self.0.lock() = data.into(),
            }
        }
        let read = stream::iter([Ok(Frame::data(data.into()))].into_iter().chain(last));
        *self.0.lock() = Body::new(StreamBody::new(read.chain(BodyStream::new(body))));
    }
}

impl HttpBody for SharedBody {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        Pin::new(&mut *self.0.lock()).poll_frame(cx)
    }

    fn is_end_stream(&self) -> bool {
        self.0.lock().is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.0.lock().size_hint()
    }
}
