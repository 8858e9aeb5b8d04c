//! The heads of the two kinds of reply.

use axum::body::Body;
use axum::response::Response;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue};

pub(crate) fn json_response(body: Body) -> Response {
    let mut response = Response::new(body);
    // hyper reads the next request into this map, and would have to grow a new one.
    *response.headers_mut() = HeaderMap::with_capacity(12);
    let json = const { HeaderValue::from_static("application/json") };
    response.headers_mut().insert(CONTENT_TYPE, json);
    response
}

/// An HTTP response of server-sent events, with the headers that make proxies pass it on as it comes.
pub fn stream_response(body: Body) -> Response {
    let mut response = Response::new(body);
    let headers = response.headers_mut();
    // The connection keeps the map while the stream lasts, and a new one has room for six.
    *headers = HeaderMap::with_capacity(3);
    headers.insert(
        CONTENT_TYPE,
        HeaderValue::from_static("text/event-stream; charset=utf-8"),
    );
    headers.insert(
        CACHE_CONTROL,
        HeaderValue::from_static("no-cache, no-transform"),
    );
    headers.insert(
        HeaderName::from_static("x-accel-buffering"),
        HeaderValue::from_static("no"),
    );
    response
}
