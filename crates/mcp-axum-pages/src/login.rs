//! Sends a person to the app's login, and back to the page that they wanted.

use axum::response::{IntoResponse, Redirect, Response};
use http::{HeaderMap, Uri};

use crate::Layout;

/// On a request that our own page has repeated, so that it is repeated only once.
const RELOADED: &str = "reloaded=1";

/// The app's login page, which must go on to the path in `?next=`.
#[derive(Debug, Clone)]
pub struct LoginPage(String);

impl LoginPage {
    /// The page at this path or URL.
    pub fn new(page: impl Into<String>) -> Self {
        Self(page.into())
    }

    /// The address that logs a person in, and then leads to `wanted`.
    pub fn link(&self, wanted: &Uri) -> String {
        let next = address(wanted, None);
        let next: String = form_urlencoded::byte_serialize(next.as_bytes()).collect();
        let (page, fragment) = self.0.split_at(self.0.find('#').unwrap_or(self.0.len()));
        let mark = if page.contains('?') { '&' } else { '?' };
        format!("{page}{mark}next={next}{fragment}")
    }

    /// The reply to a request for `wanted` by someone who is not logged in.
    pub fn redirect(&self, layout: &Layout, wanted: &Uri, headers: &HeaderMap) -> Response {
        // A link from another site brings no `SameSite=Strict` cookie. One from our own page does.
        let is_cross_site =
            (headers.get("sec-fetch-site")).is_some_and(|site| site == "cross-site");
        if is_cross_site && !pairs(wanted).any(|pair| pair == RELOADED) {
            return layout.forward(&address(wanted, Some(RELOADED)));
        }
        Redirect::to(&self.link(wanted)).into_response()
    }
}

fn pairs(uri: &Uri) -> impl Iterator<Item = &str> {
    uri.query().unwrap_or_default().split_terminator('&')
}

fn address(uri: &Uri, added: Option<&str>) -> String {
    let kept = pairs(uri).filter(|pair| *pair != RELOADED);
    match Vec::from_iter(kept.chain(added)).join("&") {
        query if query.is_empty() => uri.path().to_owned(),
        query => format!("{}?{query}", uri.path()),
    }
}
