//! The heads of the two kinds of reply.

use axum::body::Body;
use axum::response::Response;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue};

use super::headers::set_header;

pub(crate) fn json_response(body: Body) -> Response {
    json_response_in(HeaderMap::new(), body)
}

/// The same, in a map that is empty and may have room.
pub(crate) fn json_response_in(headers: HeaderMap, body: Body) -> Response {
    let mut response = Response::new(body);
    *response.headers_mut() = headers;
    let json = const { HeaderValue::from_static("application/json") };
    set_header(response.headers_mut(), CONTENT_TYPE, json);
    response
}

/// A reply that proxies pass on as it comes.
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
