//! How the version layer passes a request of an older revision to the code that serves it.

use std::sync::Arc;

use axum::response::Response;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::Method;
use http::request::Parts;

use super::Headers;
use crate::wire::SERVED;

/// Serves HTTP requests of revisions that the core does not speak.
///
/// It gets a request after the origin, bearer and body limit layers. It reads messages with
/// [`Host::read`](crate::host::Host::read), and has them served with
/// [`Host::send`](crate::host::Host::send).
pub trait Transport: Send + Sync + 'static {
    /// Starts to serve a request, or gives its head back if it is of revision 2026-07-28 after all.
    fn serve(
        self: Arc<Self>,
        head: Box<Parts>,
        body: Bytes,
    ) -> Result<BoxFuture<'static, Response>, Box<Parts>>;
}

/// Whether the headers alone show that a request is of revision 2026-07-28.
pub(super) fn is_current(method: &Method, headers: &Headers<'_>) -> bool {
    let is_served = |value: &[u8]| value == SERVED.as_str().as_bytes();
    // With a session id, only the body and the session can tell.
    headers.revisions().any(is_served)
        && !(method == Method::POST && headers.session.first.is_some())
}
