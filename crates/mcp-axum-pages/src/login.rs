//! Sends a person to the app's login, and back to the page that they wanted.

use axum::response::{IntoResponse, Redirect, Response};
use http::header::HOST;
use http::{HeaderMap, Uri};

use crate::Layout;

/// On a request that our own page has repeated, so that it is repeated only once.
const RELOADED: &str = "reloaded=1";

/// The app's login page, which must go on to the address in `?next=`. That is a path, or a URL if
/// the login page is on another host.
#[derive(Debug, Clone)]
pub struct LoginPage {
    page: String,
    /// That of the pages which send people to it, if they know it.
    own_origin: Option<Uri>,
}

impl LoginPage {
    /// The page at this path or URL.
    pub fn new(page: impl Into<String>) -> Self {
        Self {
            page: page.into(),
            own_origin: None,
        }
    }

    pub(crate) fn for_pages_at(mut self, origin: &str) -> Self {
        self.own_origin = origin.parse().ok();
        self
    }

    /// The address that logs a person in, and then leads to `wanted`. `headers` are the request's.
    pub fn link(&self, wanted: &Uri, headers: &HeaderMap) -> String {
        let origin = self.origin_to_return_to(wanted, headers);
        let next = origin.unwrap_or_default() + &address(wanted, None);
        let next: String = form_urlencoded::byte_serialize(next.as_bytes()).collect();
        let (page, fragment) = self
            .page
            .split_at(self.page.find('#').unwrap_or(self.page.len()));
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
        Redirect::to(&self.link(wanted, headers)).into_response()
    }

    /// `None` if a path leads back. A forged header misleads only the browser that sent it.
    fn origin_to_return_to(&self, wanted: &Uri, headers: &HeaderMap) -> Option<String> {
        let login: Uri = self.page.parse().ok()?;
        let (login_scheme, login_host) = login.scheme_str().zip(login.authority())?;
        let first = |name: &str| {
            let values = headers.get(name)?.to_str().ok()?;
            values.split(',').next().map(str::trim)
        };
        let (scheme, host) = match &self.own_origin {
            Some(own) => (own.scheme_str()?, own.authority()?.as_str()),
            None => (
                first("x-forwarded-proto").unwrap_or(login_scheme),
                (first("x-forwarded-host").or(first(HOST.as_str())))
                    .or(wanted.authority().map(|host| host.as_str()))?,
            ),
        };
        (!host.eq_ignore_ascii_case(login_host.as_str())).then(|| format!("{scheme}://{host}"))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn next_is_a_url_only_for_a_login_on_another_host() {
        let next = |login: LoginPage, headers: &[(&'static str, &str)]| {
            let headers = headers
                .iter()
                .map(|(name, value)| (http::HeaderName::from_static(name), value.parse().unwrap()));
            let link = login.link(&Uri::from_static("/ops?page=log"), &headers.collect());
            let (_, query) = link.split_once('?').unwrap();
            let (_, next) = form_urlencoded::parse(query.as_bytes()).next().unwrap();
            next.into_owned()
        };
        let direct = [("host", "app.test")];
        for page in ["/login", "https://APP.test/login"] {
            assert_eq!(next(LoginPage::new(page), &direct), "/ops?page=log");
        }
        let other = || LoginPage::new("https://id.test/login");
        assert_eq!(next(other(), &direct), "https://app.test/ops?page=log");
        let proxied = [
            ("host", "inside:3000"),
            ("x-forwarded-host", "app.test, inside"),
            ("x-forwarded-proto", "http"),
        ];
        assert_eq!(next(other(), &proxied), "http://app.test/ops?page=log");
        assert_eq!(
            next(other().for_pages_at("https://known.test"), &direct),
            "https://known.test/ops?page=log"
        );
    }
}
