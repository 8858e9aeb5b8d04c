//! To the upstream provider, and back.

use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use http::Method;
use http::request::Parts;
use url::Url;

use super::authorize::{open_ticket, show_ticket};
use super::browser::{PageError, into_page, read_form, see_other, with_cookie};
use super::early_answer;
use super::login::{admit_stranger, login_url, visit_as};
use super::page::{Page, SWITCH, added, clients_query};
use super::request::AuthorizationRequest;
use super::{ServerState, choice};
use crate::User;
use crate::clients::FetchQueue;
use crate::cookie::Cookie;
use crate::oauth_error::OAuthError;
use crate::params::{self, OAuthParams};
use crate::rate_limit::Traffic;
use crate::server::{AuthServer, LoginMethod};
use crate::state::VISIT_TIME;
use crate::upstream::PendingLogin;
use crate::user::UserResult;

/// The cookie with the form of the confirming page, since the provider's code works only once.
const CONFIRMING: &str = "confirm";

/// The form's ticket is the request itself, which grants nothing: the user is asked again once the
/// account is known.
pub(super) async fn start_login(State(server): ServerState, parts: Parts, body: Body) -> Response {
    let outcome = async {
        let form = read_form(&server, &parts, body).await?;
        let ticket = form.required("ticket")?;
        let query = clients_query(ticket);
        if let Some(page) = non_consent_page(&server, &query) {
            admit_stranger(&server, &parts, &page)?;
            let sent = go_to_provider(&server, &page, ticket, &form).await;
            return sent.map_err(|why| PageError::Again(why, page.path(&server.site)));
        }
        admit_stranger(&server, &parts, &Page::Consent(query.clone()))?;
        let request = AuthorizationRequest::read(&server, &query, FetchQueue::STRANGERS).await?;
        if form.required("decision")? != "allow" {
            return early_answer::cancel(&server, &parts, &request).await;
        }
        early_answer::refuse_if_answered(&server, &parts, &request).await?;
        go_to_provider(&server, &Page::Consent(query), ticket, &form)
            .await
            .map_err(|why| request.error_page(why))
    };
    into_page(&server, outcome.await)
}

/// Sends a stranger to log in for a page other than consent.
pub(super) async fn log_in(
    server: &AuthServer,
    parts: &Parts,
    page: &Page,
) -> Result<Response, PageError> {
    admit_stranger(server, parts, page)?;
    if let Some(url) = login_url(server, page) {
        return Ok(see_other(&url));
    }
    let ticket = match added(parts.uri.query(), SWITCH) {
        Some(_) => format!("{}&{SWITCH}=1", page.path(&server.site)),
        None => page.path(&server.site),
    };
    Ok(go_to_provider(server, page, &ticket, &OAuthParams::parse("")).await?)
}

/// A pending login for any page but consent holds that page's path in place of a client's query.
fn non_consent_page(server: &AuthServer, query: &str) -> Option<Page> {
    Page::parse(&server.site, query).filter(|page| !matches!(page, Page::Consent(_)))
}

/// Goes to the provider that `form` chose, or else asks for a choice.
async fn go_to_provider(
    server: &AuthServer,
    page: &Page,
    ticket: &str,
    form: &OAuthParams,
) -> Result<Response, OAuthError> {
    let ask = || Ok(choice::page(server, page, ticket, form));
    let Some(choice) = choice::read(server, form)? else {
        return ask();
    };
    let Some(chosen) = server.providers.find(&choice, &server.site).await? else {
        return ask();
    };
    let pending = PendingLogin::start(&clients_query(ticket), choice)?;
    let mut url = chosen.provider.login_url(&pending);
    if added(Some(ticket), SWITCH).is_some() {
        url = with_account_prompt(&url).unwrap_or(url);
    }
    Ok(with_cookie(pending.cookie(&server.site), see_other(&url)))
}

/// OpenID providers must support `prompt=login`. Google and GitHub have only `select_account`.
fn with_account_prompt(login_url: &str) -> Option<String> {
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
    into_page(&server, finish_login(&server, &parts, body).await)
}

async fn finish_login(
    server: &AuthServer,
    parts: &Parts,
    body: Body,
) -> Result<Response, PageError> {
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
    let Some(pending) = PendingLogin::resume(&server.site, &parts.headers, state) else {
        if is_form {
            return Ok(repeat_as_get(parts, &reply));
        }
        let description =
            "This login has expired, or began in another browser. Start again from the app.";
        return Err(OAuthError::request(description).into());
    };
    server.rate_limits.admit(Traffic::AnonymousPage, parts)?;
    let page = match non_consent_page(server, &pending.query) {
        Some(page) => open_page(server, parts, &pending, &reply, &page).await,
        None => confirm(server, parts, &pending, &reply).await,
    };
    Ok(with_cookie(
        pending.spent_cookie(&server.site),
        into_page(server, page),
    ))
}

/// A browser leaves our `SameSite=Lax` cookie out of another site's POST, but sends it with the GET
/// that follows. Whatever else the form has, such as Apple's `user`, stays out of the URL.
fn repeat_as_get(parts: &Parts, reply: &OAuthParams) -> Response {
    let names = ["code", "state", "iss", "error"].into_iter();
    let pairs = names.flat_map(|name| reply.all(name).map(move |value| (name, value)));
    see_other(&params::append(parts.uri.path(), pairs))
}

async fn confirm(
    server: &AuthServer,
    parts: &Parts,
    pending: &PendingLogin,
    reply: &OAuthParams,
) -> Result<Response, PageError> {
    let request = AuthorizationRequest::read(server, &pending.query, FetchQueue::STRANGERS).await?;
    let user = identify(server, parts, pending, reply, |why| request.error_page(why)).await?;
    // Beside the app's own login, the consent form is taken only from someone who is logged in.
    if matches!(server.login, LoginMethod::Own { .. }) {
        return visit_as(server, user, &Page::Consent(pending.query.clone())).await;
    }
    let ticket = open_ticket(server, &request, user).await?;
    let cookie = Cookie::new(&server.site, CONFIRMING, reply.required("state")?);
    let form = ticket.secret.clone();
    let page = early_answer::remember(server, &request, &form, show_ticket(server, parts, ticket));
    Ok(with_cookie(cookie.write(&form, VISIT_TIME), page))
}

async fn open_page(
    server: &AuthServer,
    parts: &Parts,
    pending: &PendingLogin,
    reply: &OAuthParams,
    page: &Page,
) -> Result<Response, PageError> {
    let error_page = |why| PageError::Again(why, page.path_with(&server.site, SWITCH, "1"));
    let user = identify(server, parts, pending, reply, error_page).await?;
    visit_as(server, user, page).await
}

async fn identify(
    server: &AuthServer,
    parts: &Parts,
    pending: &PendingLogin,
    reply: &OAuthParams,
    error_page: impl Fn(OAuthError) -> PageError,
) -> Result<User, PageError> {
    let chosen = server
        .providers
        .find(&pending.choice, &server.site)
        .await
        .map_err(&error_page)?;
    let chosen =
        chosen.ok_or_else(|| error_page(OAuthError::denied("That login is no longer offered.")))?;
    match chosen
        .finish(parts.uri.path(), pending, reply)
        .await
        .map_err(&error_page)?
    {
        UserResult::User(user) => Ok(user),
        UserResult::Nobody => Err(error_page(OAuthError::denied(
            "That account has no access here.",
        ))),
        UserResult::Failed(reply) => Err(PageError::App(Box::new(reply))),
    }
}
