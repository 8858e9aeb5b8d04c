//! The app's own pages, behind the same login as ours.
//!
//! A stranger goes to `/oauth/continue`, which is a page like the others, so a visit's secret is
//! never in one of the app's URLs. From there on a cookie holds it.

use std::sync::Arc;

use axum::Router;
use axum::extract::{OriginalUri, Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use http::request::Parts;
use mcp_axum_pages::protect;

use super::ServerState;
use super::browser::{PageError, into_page, see_other, with_cookie};
use super::login::{logged_in, user_of};
use super::page::{Page, VISIT, added};
use super::upstream::log_in;
use crate::User;
use crate::cookie::Cookie;
use crate::oauth_error::OAuthError;
use crate::server::AuthServer;
use crate::state::{Arrival, VISIT_TIME};

pub(crate) fn require_login<S>(server: Arc<AuthServer>, pages: Router<S>) -> Router<S>
where
    S: Clone + Send + Sync + 'static,
{
    pages.layer(from_fn_with_state(server, admit))
}

fn latest_visit(server: &AuthServer) -> Cookie {
    Cookie::new(&server.site, "login", "")
}

async fn admit(State(server): ServerState, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    match identify(&server, &parts).await {
        Ok(user) => {
            parts.extensions.insert(user);
            next.run(Request::from_parts(parts, body)).await
        }
        Err(refusal) => protect(into_page(&server, Err(refusal))).await,
    }
}

async fn identify(server: &AuthServer, parts: &Parts) -> Result<User, PageError> {
    let guard = &server.pages.guard;
    guard.check(parts).map_err(OAuthError::denied)?;
    if let Some(user) = logged_in(server, parts).await? {
        return Ok(user);
    }
    let original = parts.extensions.get::<OriginalUri>();
    let uri = original.map_or(&parts.uri, |original| &original.0);
    let page = Page::Continue(uri.path_and_query().map_or("/", |it| it.as_str()).into());
    if let Some(visit) = latest_visit(server).read(&parts.headers) {
        let cookie = Cookie::new(&server.site, VISIT, visit).read(&parts.headers);
        if let Some(Arrival::Known(user)) = server.visits.arrive(visit, &page.id(), cookie).await? {
            return Ok(user);
        }
    }
    let login = page.path(&server.site);
    Err(match parts.method.is_safe() {
        true => PageError::App(see_other(&login).into()),
        // A redirect would drop the form with no word.
        false => PageError::Again(
            OAuthError::denied("You are no longer logged in, so nothing was changed."),
            login,
        ),
    })
}

pub(super) async fn go_on(State(server): ServerState, parts: Parts) -> Response {
    let outcome = async {
        let address = parts.uri.path_and_query().map_or("", |it| it.as_str());
        let Some(page @ Page::Continue(to)) = &Page::parse(&server.site, address) else {
            return Err(OAuthError::request("This link is not whole.").into());
        };
        if user_of(&server, &parts, page).await?.is_none() {
            return log_in(&server, &parts, page).await;
        }
        // With the origin in front, no path leads to another site.
        let onward = see_other(&format!("{}{to}", server.site.issuer));
        let is_secret = |visit: &String| {
            visit
                .bytes()
                .all(|it| it.is_ascii_alphanumeric() || b"-_.".contains(&it))
        };
        Ok(match added(parts.uri.query(), VISIT).filter(is_secret) {
            Some(visit) => with_cookie(latest_visit(&server).write(&visit, VISIT_TIME), onward),
            None => onward,
        })
    };
    into_page(&server, outcome.await)
}
