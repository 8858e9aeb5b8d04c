//! Who is at the browser, and the way through the app's login and logout.

use axum::response::Response;
use http::StatusCode;
use http::request::Parts;

use super::browser::{PageError, see_other, with_cookie};
use super::page::{Page, RELOADED, SWITCH, VISIT, added};
use crate::cookie::Cookie;
use crate::oauth_error::OAuthError;
use crate::rate_limit::Traffic;
use crate::server::{AuthServer, LoginMethod};
use crate::state::{Arrival, VISIT_TIME};
use crate::user::UserResult;
use crate::{User, params, secret};

/// The user of a request for `page`, or of its form.
pub(super) async fn user_of(
    server: &AuthServer,
    parts: &Parts,
    page: &Page,
) -> Result<Option<User>, PageError> {
    server
        .pages
        .guard
        .check(parts)
        .map_err(OAuthError::denied)?;
    let mut found = logged_in(server, parts).await;
    if matches!(found, Ok(None)) {
        found = visitor(server, parts, page).await;
    }
    // A browser that comes from another site sends no `SameSite=Strict` cookie, not even after a
    // redirect. It does when one of our own pages sends it on.
    let (site, query) = (parts.headers.get("sec-fetch-site"), parts.uri.query());
    let may_lack_cookies = matches!(server.login, LoginMethod::Own { .. })
        && site.is_some_and(|site| site == "cross-site")
        && added(query, RELOADED).or(added(query, VISIT)).is_none();
    if may_lack_cookies && !matches!(found, Ok(Some(_))) {
        let again = page.path_with(&server.site, RELOADED, "1");
        return Err(PageError::App(server.pages.layout.forward(&again).into()));
    }
    found
}

/// Whom the app itself finds in a browser's request.
pub(super) async fn logged_in(
    server: &AuthServer,
    parts: &Parts,
) -> Result<Option<User>, PageError> {
    match ask_app(server, parts).await {
        // No navigation has a single-page app's token, and extractors refuse that with any status.
        Err(_) if server.pages.settings.is_single_page_app => Ok(None),
        found => found.map_err(PageError::App),
    }
}

/// Runs the app's `user` function. Extractors say "not logged in" with a 401, or with a redirect that
/// would not come back. Any other failure is the reply.
pub(crate) async fn ask_app(
    server: &AuthServer,
    parts: &Parts,
) -> Result<Option<User>, Box<Response>> {
    let LoginMethod::Own { user, .. } = &server.login else {
        return Ok(None);
    };
    match user(parts.clone()).await {
        UserResult::User(user) => Ok(Some(user)),
        UserResult::Failed(reply)
            if reply.status() != StatusCode::UNAUTHORIZED && !reply.status().is_redirection() =>
        {
            Err(Box::new(reply))
        }
        _ => Ok(None),
    }
}

async fn visitor(
    server: &AuthServer,
    parts: &Parts,
    page: &Page,
) -> Result<Option<User>, PageError> {
    let Some(visit) = added(parts.uri.query(), VISIT) else {
        return Ok(None);
    };
    let cookie = Cookie::new(&server.site, VISIT, &visit).read(&parts.headers);
    match server.visits.arrive(&visit, &page.id(), cookie).await? {
        None => Ok(None),
        Some(Arrival::Known(user)) => Ok(Some(user)),
        Some(Arrival::First(cookie)) if may_be_its_browser(server, parts, &visit) => Err(
            PageError::App(go_to_visit(server, page, &visit, &cookie).into()),
        ),
        // Not to the login, which would send a browser that keeps no cookies round and round.
        Some(Arrival::First(_) | Arrival::Other) => Err(PageError::Again(
            OAuthError::denied("This link was opened in another browser, or cookies are off."),
            page.path(&server.site),
        )),
    }
}

/// Someone who passes on the link of their own visit would otherwise log another person in as them.
fn may_be_its_browser(server: &AuthServer, parts: &Parts, visit: &str) -> bool {
    // Only a browser sends this, and only a browser can be led to a link.
    let Some(site) = parts.headers.get("sec-fetch-site") else {
        return true;
    };
    match &server.login {
        // A script on another origin cannot keep our cookie.
        LoginMethod::Own { page, .. } if !server.site.is_own(page) => site != "none",
        _ => proof_cookie(server, visit).read(&parts.headers).is_some(),
    }
}

/// Marks the browser whose script asked for a visit.
pub(super) fn proof_cookie(server: &AuthServer, visit: &str) -> Cookie {
    Cookie::new(&server.site, "proof", visit)
}

/// Logs this browser in for `page`, and sends it there.
pub(super) async fn visit_as(
    server: &AuthServer,
    user: User,
    page: &Page,
) -> Result<Response, PageError> {
    let cookie = secret::random();
    let visit = server.visits.open(user, &page.id(), Some(&cookie)).await?;
    Ok(go_to_visit(server, page, &visit, &cookie))
}

fn go_to_visit(server: &AuthServer, page: &Page, visit: &str, cookie: &str) -> Response {
    let cookie = Cookie::new(&server.site, VISIT, visit).write(cookie, VISIT_TIME);
    with_cookie(
        cookie,
        see_other(&page.path_with(&server.site, VISIT, visit)),
    )
}

/// The path of one of our routes, with the visit that this request has, if any.
pub(super) fn in_same_visit(server: &AuthServer, parts: &Parts, endpoint: &str) -> String {
    let path = server.site.path(endpoint);
    match added(parts.uri.query(), VISIT) {
        Some(visit) => params::append(&path, [(VISIT, &*visit)]),
        None => path,
    }
}

/// Counts a request that nobody has logged in for. One who is refused can still log in.
pub(super) fn admit_stranger(
    server: &AuthServer,
    parts: &Parts,
    page: &Page,
) -> Result<(), PageError> {
    if !server.serves_people() {
        return Err(
            OAuthError::denied("Nobody logs in here. This server is only for programs.").into(),
        );
    }
    let admitted = server.rate_limits.admit(Traffic::AnonymousPage, parts);
    admitted.map_err(|refusal| {
        let again = login_url(server, page).unwrap_or_else(|| page.path(&server.site));
        PageError::Again(refusal, again)
    })
}

/// The app's login page, if that is the only way to log in.
pub(super) fn login_url(server: &AuthServer, page: &Page) -> Option<String> {
    own_login_url(server, page).filter(|_| server.providers.is_empty())
}

/// The app's login page, if it has one, which leads back to `page`.
pub(super) fn own_login_url(server: &AuthServer, page: &Page) -> Option<String> {
    let LoginMethod::Own { page: login, .. } = &server.login else {
        return None;
    };
    with_return_url(server, login, page)
}

/// Where "Not you?" leads.
pub(super) fn switch_url(server: &AuthServer, page: &Page) -> Option<String> {
    match &server.login {
        LoginMethod::Own { .. } => {
            with_return_url(server, server.pages.settings.logout_page.as_ref()?, page)
        }
        LoginMethod::Upstream => Some(page.path_with(&server.site, SWITCH, "1")),
    }
}

/// A page of the app, with the parameter that leads from there to `back`.
fn with_return_url(server: &AuthServer, url: &str, back: &Page) -> Option<String> {
    let LoginMethod::Own {
        return_parameter, ..
    } = &server.login
    else {
        return None;
    };
    let origin = if url.starts_with('/') {
        ""
    } else {
        &server.site.issuer
    };
    let back = format!("{origin}{}", back.path(&server.site));
    // A single-page app may route by the fragment, which must follow the query.
    let (url, fragment) = url.split_at(url.find('#').unwrap_or(url.len()));
    Some(params::append(url, [(&**return_parameter, &*back)]) + fragment)
}
