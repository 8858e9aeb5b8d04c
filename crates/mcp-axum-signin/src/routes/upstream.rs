//! To the upstream provider, and back.

use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use http::Method;
use http::request::Parts;
use url::Url;

use super::ServerState;
use super::authorize::{open_ticket, show_ticket};
use super::browser::{PageError, declined, into_page, read_form, see_other, with_cookie};
use super::login::admit_stranger;
use super::page::{Page, SWITCH, VISIT, added, clients_query};
use super::request::AuthorizationRequest;
use crate::clients::FetchQueue;
use crate::cookie::Cookie;
use crate::oauth_error::OAuthError;
use crate::params::{self, OAuthParams};
use crate::rate_limit::Traffic;
use crate::server::{AuthServer, LoginMethod};
use crate::state::VISIT_TIME;
use crate::upstream::{PendingLogin, Provider};
use crate::user::{UserFn, UserResult};
use crate::{Account, User};

/// What a pending login has in place of a client's query, if it is for the page of connected apps.
const FOR_APPS: &str = "apps";
/// The cookie with the form of the confirming page, since the provider's code works only once.
const CONFIRMING: &str = "confirm";

/// The form's ticket is the request itself, which grants nothing: the user is asked again once the
/// account is known.
pub(super) async fn start_login(State(server): ServerState, parts: Parts, body: Body) -> Response {
    let outcome = async {
        let form = read_form(&server, &parts, body).await?;
        let ticket = form.required("ticket")?;
        let query = clients_query(ticket);
        admit_stranger(&server, &parts, &Page::Consent(query.clone()))?;
        let request = AuthorizationRequest::read(&server, &query, FetchQueue::STRANGERS).await?;
        if form.required("decision")? != "allow" {
            // Nobody has logged in yet (RFC 9700, section 4.11.2).
            if !request.is_trusted() {
                return Err(request.stop(OAuthError::denied("The request was cancelled.")));
            }
            return Ok(declined(&server, &request.reply_to));
        }
        let switches = added(Some(ticket), SWITCH).is_some();
        leave(&server, &query, switches).map_err(|why| request.stop(why))
    };
    into_page(&server, outcome.await)
}

pub(super) fn log_in_for_apps(server: &AuthServer, parts: &Parts) -> Result<Response, OAuthError> {
    leave(server, FOR_APPS, added(parts.uri.query(), SWITCH).is_some())
}

fn leave(server: &AuthServer, query: &str, switches: bool) -> Result<Response, OAuthError> {
    let (provider, _) = upstream(server)?;
    let visit = PendingLogin::start(query)?;
    let mut url = provider.login_url(&visit);
    if switches {
        url = asking_for_an_account(&url).unwrap_or(url);
    }
    Ok(with_cookie(visit.cookie(&server.site), see_other(&url)))
}

/// OpenID providers must support `prompt=login`. Google and GitHub have only `select_account`.
fn asking_for_an_account(login_url: &str) -> Option<String> {
    let mut url = Url::parse(login_url).ok()?;
    let prompt = match url.host_str()? {
        "accounts.google.com" | "github.com" => "select_account",
        _ => "login",
    };
    let others = url
        .query_pairs()
        .into_owned()
        .filter(|(name, _)| name != "prompt");
    let others: Vec<_> = others.collect();
    url.query_pairs_mut()
        .clear()
        .extend_pairs(others)
        .append_pair("prompt", prompt);
    Some(url.into())
}

pub(super) async fn callback(State(server): ServerState, parts: Parts, body: Body) -> Response {
    into_page(&server, come_back(&server, &parts, body).await)
}

async fn come_back(server: &AuthServer, parts: &Parts, body: Body) -> Result<Response, PageError> {
    let is_form = parts.method == Method::POST;
    let reply = match is_form {
        true => OAuthParams::from_form(body).await?,
        false => OAuthParams::parse(parts.uri.query().unwrap_or_default()),
    };
    let state = reply.required("state").unwrap_or_default();
    if let Some(form) = Cookie::new(&server.site, CONFIRMING, state).read(&parts.headers)
        && let Some(ticket) = server.tickets.by_form(form).await?
    {
        return Ok(show_ticket(server, parts, ticket));
    }
    let Some(visit) = PendingLogin::resume(&server.site, &parts.headers, state) else {
        if is_form {
            return Ok(repeat_as_get(server, &reply));
        }
        let description =
            "This login has expired, or began in another browser. Start again from the app.";
        return Err(OAuthError::request(description).into());
    };
    server.rate_limits.admit(Traffic::AnonymousPage, parts)?;
    let page = match &*visit.query {
        FOR_APPS => open_apps(server, &visit, &reply).await,
        _ => confirm(server, parts, &visit, &reply).await,
    };
    Ok(with_cookie(
        visit.spent_cookie(&server.site),
        into_page(server, page),
    ))
}

/// A browser leaves our `SameSite=Lax` cookie out of another site's POST, but sends it with the GET
/// that follows. Whatever else the form has, such as Apple's `user`, stays out of the URL.
fn repeat_as_get(server: &AuthServer, reply: &OAuthParams) -> Response {
    let names = ["code", "state", "iss", "error"].into_iter();
    let pairs = names.flat_map(|name| reply.all(name).map(move |value| (name, value)));
    see_other(&params::append(&server.site.path("callback"), pairs))
}

async fn confirm(
    server: &AuthServer,
    parts: &Parts,
    visit: &PendingLogin,
    reply: &OAuthParams,
) -> Result<Response, PageError> {
    let request = AuthorizationRequest::read(server, &visit.query, FetchQueue::STRANGERS).await?;
    let user = identify(server, visit, reply, |why| request.stop(why)).await?;
    let ticket = open_ticket(server, &request, user).await?;
    let cookie = Cookie::new(&server.site, CONFIRMING, reply.required("state")?);
    Ok(with_cookie(
        cookie.write(&ticket.secret, VISIT_TIME),
        show_ticket(server, parts, ticket),
    ))
}

async fn open_apps(
    server: &AuthServer,
    visit: &PendingLogin,
    reply: &OAuthParams,
) -> Result<Response, PageError> {
    let stop = |why| PageError::Again(why, Page::Apps.path_with(&server.site, SWITCH, "1"));
    let user = identify(server, visit, reply, stop).await?;
    let secret = server.visits.open(user, &Page::Apps.id()).await?;
    Ok(see_other(&Page::Apps.path_with(
        &server.site,
        VISIT,
        &secret,
    )))
}

async fn identify(
    server: &AuthServer,
    visit: &PendingLogin,
    reply: &OAuthParams,
    stop: impl Fn(OAuthError) -> PageError,
) -> Result<User, PageError> {
    let (provider, user) = upstream(server)?;
    let account = provider.finish(visit, reply).await.map_err(&stop)?;
    match user(account).await {
        UserResult::User(user) => Ok(user),
        UserResult::Nobody => Err(stop(OAuthError::denied("That account has no access here."))),
        UserResult::Failed(reply) => Err(PageError::App(Box::new(reply))),
    }
}

fn upstream(server: &AuthServer) -> Result<(&Provider, &UserFn<Account>), OAuthError> {
    match &server.login {
        LoginMethod::Upstream { provider, user } => Ok((provider, user)),
        LoginMethod::Own { .. } => Err(OAuthError::request("There is no upstream provider.")),
    }
}
