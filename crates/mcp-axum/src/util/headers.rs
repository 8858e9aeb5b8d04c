use http::{HeaderMap, HeaderName, HeaderValue};

/// `insert` is inlined in each module that calls it. A call is faster with one copy to fetch.
#[inline(never)]
pub(crate) fn set_header(headers: &mut HeaderMap, name: HeaderName, value: HeaderValue) {
    headers.insert(name, value);
}
