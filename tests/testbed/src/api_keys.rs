//! With `TESTBED_API_KEYS`: an app's own authentication, in which every key is good.

use axum::http::HeaderMap;
use mcp_axum::Principal;

pub(crate) const HEADER: &str = "x-api-key";

pub(crate) async fn login(headers: HeaderMap) -> Option<Principal> {
    let name = headers.get(HEADER)?.to_str().ok()?;
    (!name.is_empty()).then(|| Principal::builder("api-keys", name).tenant(name).build())
}
